PRAGMA journal_mode = wal;
CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT);
CREATE TABLE lines (order_id INTEGER NOT NULL REFERENCES orders, line INTEGER NOT NULL, sku TEXT, PRIMARY KEY (order_id, line));
INSERT INTO orders VALUES (1, 'first'), (2, 'second'), (3, 'third');
INSERT INTO lines VALUES (1, 1, 'KB'), (1, 2, 'MS'), (2, 1, 'KB');
