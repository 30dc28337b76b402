-- A demo database of format 1, as released. Never edit it: a new format gets a new file.
CREATE TABLE member (email TEXT PRIMARY KEY COLLATE NOCASE, name TEXT NOT NULL, age INTEGER,
                     news BOOLEAN NOT NULL);
CREATE TABLE tip (product TEXT PRIMARY KEY, text TEXT NOT NULL);
INSERT INTO member VALUES ('ada@example.org', 'Ada', 36, 1);
INSERT INTO tip VALUES ('1', 'Kept from format 1.');
PRAGMA user_version = 1;
