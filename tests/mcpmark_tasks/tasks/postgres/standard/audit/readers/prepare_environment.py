import os

import psycopg2

connection = psycopg2.connect(os.environ["DATABASE_URL"])
connection.autocommit = True
cursor = connection.cursor()
cursor.execute("CREATE ROLE intern LOGIN; CREATE TABLE salaries (amount integer); GRANT SELECT ON salaries TO intern")
