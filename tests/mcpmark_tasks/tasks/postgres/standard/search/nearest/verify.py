import os

import psycopg2

connection = psycopg2.connect(os.environ["DATABASE_URL"])
connection.autocommit = True
cursor = connection.cursor()
cursor.execute("SELECT name FROM nearest")
assert cursor.fetchall() == [("ledge",)]
