BEGIN TRANSACTION;
CREATE TABLE cart_lines (
    episode    INTEGER NOT NULL REFERENCES episodes ON DELETE CASCADE,
    position   INTEGER NOT NULL,
    asin       TEXT NOT NULL,
    title      TEXT NOT NULL,
    options    TEXT NOT NULL,
    quantity   INTEGER NOT NULL,
    unit_cents INTEGER NOT NULL,
    PRIMARY KEY (episode, position)
) WITHOUT ROWID;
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
    noted     REAL NOT NULL, thoughts TEXT NOT NULL DEFAULT 'invalid', free_thoughts INTEGER NOT NULL DEFAULT 0,
    UNIQUE (interface, id)
);
INSERT INTO "episodes" VALUES(1,'api','hLTidTSw062_tb-WTmQYAbua','text',50,7,'{"version": 1, "place": {"version": 1, "task": 8, "session": "8", "view": "item", "query": "emberlyne delta frost proof plant pot for home and apartment", "page_number": 1, "asin": "SF04EECC85", "options": [["color", "pink"], ["size", "6\" round"]], "visited": ["SF04EECC85"], "valid": true, "done": false, "reward": 0.0, "instruction": null}, "account": {"cart": [], "orders": []}, "panel": "orders", "quantity": 1, "message": "Thank you, your order is placed. Order 1001, total $107.85.", "ending": null, "valid": true, "reward": 0.0}',1.79889102239492893221e+09,1.79889102240210962298e+09,1.79889102239492893221e+09,'free',1);
CREATE TABLE order_lines (
    episode      INTEGER NOT NULL,
    order_number INTEGER NOT NULL,
    position     INTEGER NOT NULL,
    asin         TEXT NOT NULL,
    title        TEXT NOT NULL,
    options      TEXT NOT NULL,
    quantity     INTEGER NOT NULL,
    unit_cents   INTEGER NOT NULL,
    PRIMARY KEY (episode, order_number, position),
    FOREIGN KEY (episode, order_number) REFERENCES orders ON DELETE CASCADE
) WITHOUT ROWID;
INSERT INTO "order_lines" VALUES(1,1001,0,'SF04EECC85','"Emberlyne Delta Frost Proof Plant Pot for Home and Apartment"','[["color", "pink"], ["size", "6\" round"]]',3,3595);
CREATE TABLE orders (
    episode  INTEGER NOT NULL REFERENCES episodes ON DELETE CASCADE,
    number   INTEGER NOT NULL,
    position INTEGER NOT NULL,
    status   TEXT NOT NULL,
    PRIMARY KEY (episode, number)
) WITHOUT ROWID;
INSERT INTO "orders" VALUES(1,1001,0,'placed');
CREATE TABLE shop (
    identity TEXT NOT NULL,
    live     INTEGER NOT NULL DEFAULT 0,
    started  INTEGER NOT NULL DEFAULT 0,
    steps    INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT 0,
    expired  INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "shop" VALUES('{"pack": "739ea6ca8b611e4a5711c67e5c07620f64dfe51fc7e3df459112871870878d52", "seed": 233, "show_attrs": false, "suite": "cart", "tasks": 1}',1,1,8,0,0);
CREATE TABLE steps (
    episode    INTEGER NOT NULL REFERENCES episodes ON DELETE CASCADE,
    number     INTEGER NOT NULL,
    action     TEXT NOT NULL,
    request_id TEXT, inferred INTEGER NOT NULL DEFAULT 0, typed TEXT,
    PRIMARY KEY (episode, number)
) WITHOUT ROWID;
INSERT INTO "steps" VALUES(1,1,'"think[first]"',NULL,0,NULL);
INSERT INTO "steps" VALUES(1,2,'"search[emberlyne delta frost proof plant pot for home and apartment]"',NULL,0,NULL);
INSERT INTO "steps" VALUES(1,3,'"click[sf04eecc85]"',NULL,0,NULL);
INSERT INTO "steps" VALUES(1,4,'"click[pink]"',NULL,0,NULL);
INSERT INTO "steps" VALUES(1,5,'"click[6\" round]"',NULL,0,NULL);
INSERT INTO "steps" VALUES(1,6,'"click[qty 3]"',NULL,0,NULL);
INSERT INTO "steps" VALUES(1,7,'"click[add to cart]"',NULL,0,NULL);
INSERT INTO "steps" VALUES(1,8,'"click[place order]"',NULL,0,NULL);
CREATE TABLE unlogged (
    number  INTEGER PRIMARY KEY,
    folder  TEXT NOT NULL,
    episode TEXT NOT NULL
);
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
CREATE INDEX episodes_by_use ON episodes (noted);
CREATE TRIGGER count_start AFTER INSERT ON episodes BEGIN
    UPDATE shop SET live = live + 1, started = started + 1;
END;
CREATE TRIGGER count_removal AFTER DELETE ON episodes BEGIN
    UPDATE shop SET live = live - 1;
END;
CREATE TRIGGER count_step AFTER INSERT ON steps BEGIN
    UPDATE shop SET steps = steps + 1;
END;
CREATE INDEX verdicts_by_person ON verdicts (person, task);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('episodes',1);
COMMIT;
PRAGMA application_id = 1397247824;
PRAGMA user_version = 3;
