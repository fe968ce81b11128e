-- What the extension stores in a database. It runs this script when the first resource is added.

-- One row: the version of the layout below.
CREATE TABLE IF NOT EXISTS main.mr_format(
  version INTEGER NOT NULL
);
INSERT INTO main.mr_format SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM main.mr_format);

-- Plugins and data files. sha256 is for people: trust always hashes the content afresh.
CREATE TABLE IF NOT EXISTS main.mr_resources(
  name TEXT PRIMARY KEY NOT NULL,
  content BLOB NOT NULL,
  sha256 TEXT,
  added_at TEXT DEFAULT CURRENT_TIMESTAMP
);
