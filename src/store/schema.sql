-- A run. `PRAGMA user_version` holds its format.

-- Every record that a document has had. Rows are only added, and their lines in order are the run file.
CREATE TABLE records (
    line_end INTEGER PRIMARY KEY,  -- where its line ends in the run file
    document INTEGER NOT NULL,
    previous INTEGER,              -- the document's record before this one
    undo INTEGER,                  -- the record that an undo leads back to
    line TEXT NOT NULL
) STRICT;

-- Each document: what it is, where it was last seen, and a summary of its current record.
CREATE TABLE documents (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    hash TEXT NOT NULL,            -- of its text
    file TEXT,
    part TEXT,                     -- its row or its part in that file
    file_hash TEXT,
    start_of INTEGER,              -- the document that it is a cut-off copy of
    record INTEGER NOT NULL,
    revision INTEGER NOT NULL,     -- the record with which its answer, faults or decisions last changed
    state INTEGER NOT NULL,
    rank REAL NOT NULL,            -- orders the queue within a state
    task TEXT NOT NULL,
    task_hash TEXT NOT NULL,
    key TEXT,                      -- the hash of its key fields, while it holds them against other documents
    is_repeat INTEGER NOT NULL,
    is_stopped INTEGER NOT NULL,   -- by an outage or a cap
    rule TEXT,                     -- the first that it breaks
    in_doubt TEXT NOT NULL,        -- JSON Pointers, as a JSON array
    answer TEXT
) STRICT;
CREATE INDEX documents_by_content ON documents (hash, is_repeat, file, part);
CREATE INDEX documents_by_place ON documents (file, part) WHERE file IS NOT NULL;
CREATE INDEX documents_by_bytes ON documents (file_hash, part) WHERE file_hash IS NOT NULL;
CREATE INDEX documents_by_key ON documents (key) WHERE key IS NOT NULL;
CREATE INDEX documents_by_state ON documents (state, rank);
CREATE INDEX cut_off_documents ON documents (start_of) WHERE start_of IS NOT NULL;
CREATE INDEX stopped_documents ON documents (number) WHERE is_stopped;

-- The last record of each text that a later version has replaced.
CREATE TABLE versions (
    hash TEXT NOT NULL,
    document INTEGER NOT NULL,
    record INTEGER NOT NULL,
    PRIMARY KEY (hash, document)
) STRICT, WITHOUT ROWID;

-- So that a document can be reviewed, learned from and read again once its file is gone.
CREATE TABLE texts (
    document INTEGER PRIMARY KEY,
    trimmed TEXT,                  -- for a file or a part, the hash of its text without the white space around it
    body TEXT NOT NULL
) STRICT;
CREATE INDEX texts_by_trimmed ON texts (trimmed) WHERE trimmed IS NOT NULL;

CREATE TABLE tasks (hash TEXT NOT NULL UNIQUE, body TEXT NOT NULL) STRICT;

-- Remote answers that no record holds yet. One is claimed once the running batch has had a use for it.
CREATE TABLE answers (key TEXT PRIMARY KEY, text TEXT NOT NULL, is_claimed INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- JSON by name: the ledger, the reader's options, key fields, exports, and watched files that wait their turn.
CREATE TABLE notes (name TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- Counting a million documents would take longer than a page may.
CREATE TABLE counts (
    task TEXT NOT NULL,
    task_hash TEXT NOT NULL,
    state INTEGER NOT NULL,
    documents INTEGER NOT NULL,
    PRIMARY KEY (task, task_hash, state)
) STRICT, WITHOUT ROWID;
CREATE TRIGGER count_new AFTER INSERT ON documents BEGIN
    INSERT INTO counts VALUES (new.task, new.task_hash, new.state, 1)
    ON CONFLICT DO UPDATE SET documents = documents + 1;
END;
CREATE TRIGGER count_changed AFTER UPDATE OF task, task_hash, state ON documents BEGIN
    UPDATE counts SET documents = documents - 1
    WHERE task = old.task AND task_hash = old.task_hash AND state = old.state;
    INSERT INTO counts VALUES (new.task, new.task_hash, new.state, 1)
    ON CONFLICT DO UPDATE SET documents = documents + 1;
END;
