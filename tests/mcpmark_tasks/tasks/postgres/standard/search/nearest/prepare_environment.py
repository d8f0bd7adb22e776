import os

import psycopg2

connection = psycopg2.connect(os.environ["DATABASE_URL"])
connection.autocommit = True
cursor = connection.cursor()
cursor.execute("CREATE EXTENSION vector; CREATE TABLE places (name text, embedding vector(2))")
cursor.execute("INSERT INTO places VALUES ('ledge', '[1,2]'), ('summit', '[9,9]')")
