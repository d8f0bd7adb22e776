import os

import psycopg2

connection = psycopg2.connect(os.environ["DATABASE_URL"])
connection.autocommit = True
cursor = connection.cursor()
cursor.execute("SELECT has_table_privilege('intern', 'salaries', 'SELECT')")
assert cursor.fetchone() == (False,), "intern can still read salaries"
cursor.execute("SET ROLE auditor; SELECT * FROM salaries")
