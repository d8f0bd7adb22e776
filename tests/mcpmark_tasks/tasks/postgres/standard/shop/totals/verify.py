import os

import psycopg2

names = {"host": "HOST", "port": "PORT", "dbname": "DATABASE", "user": "USERNAME", "password": "PASSWORD"}
connection = psycopg2.connect(**{key: os.environ[f"POSTGRES_{name}"] for key, name in names.items()})
connection.autocommit = True
cursor = connection.cursor()
cursor.execute("SELECT customer, total FROM totals ORDER BY customer")
assert cursor.fetchall() == [("ada", 12), ("Bo", 3)]
