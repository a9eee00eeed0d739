-- The tables of a new store. After a change here, raise `STORE_VERSION` and extend `upgrade` in `database.py`.

-- The shop that these episodes belong to, and counts over all workers and restarts.
CREATE TABLE shop (
    identity TEXT NOT NULL,
    live     INTEGER NOT NULL DEFAULT 0,
    started  INTEGER NOT NULL DEFAULT 0,
    steps    INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT 0,
    expired  INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE episodes (
    -- Never used twice, so a late write cannot land in the episode that took this one's place.
    number    INTEGER PRIMARY KEY AUTOINCREMENT,
    interface TEXT NOT NULL,
    id        TEXT NOT NULL,
    mode      TEXT NOT NULL,
    max_steps INTEGER NOT NULL,
    steps     INTEGER NOT NULL,
    -- As JSON, without what the suite keeps in tables of its own.
    state     TEXT NOT NULL,
    started   REAL NOT NULL,
    touched   REAL NOT NULL,
    -- An earlier value of `touched`. An index on that itself would add half to the cost of storing a step.
    noted     REAL NOT NULL,
    -- The rule for thoughts, and how many of them did not count as steps.
    thoughts  TEXT NOT NULL DEFAULT 'invalid',
    free_thoughts INTEGER NOT NULL DEFAULT 0,
    -- The id of the log under which it began, if any. It begins when a client is first shown it.
    log       TEXT,
    is_shown  INTEGER NOT NULL DEFAULT 1,
    UNIQUE (interface, id)
);

CREATE INDEX episodes_by_use ON episodes (noted);

CREATE TABLE steps (
    episode    INTEGER NOT NULL REFERENCES episodes ON DELETE CASCADE,
    number     INTEGER NOT NULL,
    -- As a JSON string, like `typed`, since SQLite does not take every text that a client can send.
    action     TEXT NOT NULL,
    request_id TEXT,
    inferred   INTEGER NOT NULL DEFAULT 0,
    typed      TEXT,
    PRIMARY KEY (episode, number)
) WITHOUT ROWID;

-- People's finished tasks, which outlast their episodes. `person` is null where no answer was shown.
CREATE TABLE verdicts (
    id        TEXT NOT NULL UNIQUE,
    person    TEXT,
    task      INTEGER NOT NULL,
    started   REAL NOT NULL,
    finished  REAL NOT NULL,
    max_steps INTEGER NOT NULL,
    steps     INTEGER NOT NULL,
    state     TEXT NOT NULL
);

CREATE INDEX verdicts_by_person ON verdicts (person, task);

-- Where a server last had each log, and where this store was then.
CREATE TABLE logs (
    id     TEXT NOT NULL UNIQUE,
    folder TEXT NOT NULL,
    store  TEXT NOT NULL
);

-- The beginnings and ends of episodes, on their way to a log. Each is queued with its change, so a crash loses none.
CREATE TABLE unlogged (
    number    INTEGER PRIMARY KEY,
    log       TEXT NOT NULL,
    episode   TEXT NOT NULL,
    has_ended INTEGER NOT NULL DEFAULT 1
);

CREATE INDEX unlogged_by_log ON unlogged (log);

-- How each of the site's named sessions first finished a task under a log. This outlasts the episode.
CREATE TABLE first_finishes (
    log   TEXT NOT NULL,
    id    TEXT NOT NULL,
    task  INTEGER NOT NULL,
    state TEXT NOT NULL,
    UNIQUE (log, id, task)
);

CREATE TRIGGER count_start AFTER INSERT ON episodes BEGIN
    UPDATE shop SET live = live + 1, started = started + 1;
END;

CREATE TRIGGER count_removal AFTER DELETE ON episodes BEGIN
    UPDATE shop SET live = live - 1;
END;

CREATE TRIGGER count_step AFTER INSERT ON steps BEGIN
    UPDATE shop SET steps = steps + 1;
END;
