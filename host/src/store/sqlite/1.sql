-- Times are milliseconds since 1970. States are their numbers in a2a.proto, with 0 for a bare reply.

CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID, STRICT;

-- The operator's tenant is ''.
CREATE TABLE owners (
    id INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    agent TEXT NOT NULL,
    caller TEXT NOT NULL,
    UNIQUE (tenant, agent, caller)
) STRICT;

-- A task, with its latest turn and its first events, so that one which ends at once is one row.
CREATE TABLE tasks (
    key INTEGER PRIMARY KEY,    -- the first half of the id
    secret INTEGER NOT NULL,    -- the second half
    owner INTEGER NOT NULL,
    context TEXT NOT NULL,
    joined INTEGER NOT NULL,    -- 0 if the first half of the context's id is this task's key
    state INTEGER NOT NULL,
    stamp INTEGER NOT NULL,     -- of the latest status
    expires INTEGER,            -- when a paused task fails, or an ended one is removed
    seq INTEGER NOT NULL,       -- the number of the last event
    size INTEGER NOT NULL,
    digest BLOB NOT NULL,
    turn INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    request BLOB,               -- the fingerprint of the turn's message
    started INTEGER NOT NULL,
    fuel INTEGER, peak_memory INTEGER, micros INTEGER, requests INTEGER, traffic INTEGER,
    opening BLOB                -- a JSON array of events from number 1, if they were small
) STRICT;
CREATE INDEX tasks_by_state ON tasks (owner, state, stamp);
CREATE INDEX tasks_by_context ON tasks (owner, context, stamp) WHERE joined;
CREATE INDEX tasks_expiring ON tasks (expires) WHERE expires IS NOT NULL;
CREATE INDEX tasks_unfinished ON tasks (digest) WHERE state IN (1, 2, 6, 8);

-- Lets a listing give its total without counting.
CREATE TABLE task_counts (
    owner INTEGER NOT NULL,
    state INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (owner, state)
) WITHOUT ROWID, STRICT;

-- A turn moves here when the next one opens.
CREATE TABLE turns (
    task INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    request BLOB,
    started INTEGER NOT NULL,
    fuel INTEGER, peak_memory INTEGER, micros INTEGER, requests INTEGER, traffic INTEGER,
    PRIMARY KEY (task, turn)
) WITHOUT ROWID, STRICT;

-- The rest of each log. A row is a JSON array of events that ends with number `seq`.
CREATE TABLE events (
    task INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    artifacts INTEGER NOT NULL, -- 1 if they are all artifact chunks, 0 if none is
    json BLOB NOT NULL,
    PRIMARY KEY (task, seq)
) STRICT;

-- First messages by fingerprint; see resends.rs.
CREATE TABLE resend_runs (
    run INTEGER PRIMARY KEY,    -- the key of the last task that it covers
    sealed INTEGER NOT NULL
) STRICT;
CREATE TABLE resends (
    run INTEGER NOT NULL,
    request BLOB NOT NULL,
    key INTEGER NOT NULL,
    secret INTEGER NOT NULL,
    PRIMARY KEY (run, request)
) WITHOUT ROWID, STRICT;

CREATE TABLE pushes (
    task INTEGER NOT NULL,
    id TEXT NOT NULL,
    delivered INTEGER NOT NULL, -- the number of the last event that needs no more tries
    failures INTEGER NOT NULL,
    pending INTEGER NOT NULL,
    place TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (task, id)
) STRICT;
CREATE INDEX pushes_pending ON pushes (task) WHERE pending;

-- `caller` is '' for the agent scope, and `name` is 'agent', 'context/ID' or 'task/KEY'.
CREATE TABLE spaces (
    id INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    agent TEXT NOT NULL,
    caller TEXT NOT NULL,
    name TEXT NOT NULL,
    size INTEGER NOT NULL,
    UNIQUE (tenant, agent, caller, name)
) STRICT;
CREATE TABLE state (
    space INTEGER NOT NULL,
    key TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (space, key)
) STRICT;

CREATE TABLE components (digest BLOB PRIMARY KEY, description TEXT NOT NULL, wasm BLOB NOT NULL) STRICT;

CREATE TABLE secrets (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    changed INTEGER NOT NULL,
    place TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (tenant, name)
) STRICT;

CREATE TABLE signing_keys (id INTEGER PRIMARY KEY, made INTEGER NOT NULL, place TEXT NOT NULL, sealed BLOB NOT NULL) STRICT;

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    agent TEXT NOT NULL,
    number INTEGER NOT NULL,    -- counts per agent
    json TEXT NOT NULL,
    UNIQUE (tenant, agent, number)
) STRICT;
