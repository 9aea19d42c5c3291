CREATE TABLE customers (
  id   INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  city TEXT NOT NULL
);
CREATE TABLE products (
  id    INTEGER PRIMARY KEY,
  name  TEXT NOT NULL,
  price REAL NOT NULL
);
CREATE TABLE orders (
  id          INTEGER PRIMARY KEY,
  customer_id INTEGER NOT NULL REFERENCES customers,
  status      TEXT NOT NULL
);
CREATE TABLE order_lines (
  order_id   INTEGER NOT NULL REFERENCES orders ON DELETE CASCADE,
  line       INTEGER NOT NULL,
  product_id INTEGER NOT NULL REFERENCES products,
  quantity   INTEGER NOT NULL,
  PRIMARY KEY (order_id, line)
);
CREATE TABLE shipments (
  order_id INTEGER PRIMARY KEY REFERENCES orders ON DELETE CASCADE,
  carrier  TEXT NOT NULL
);
CREATE INDEX orders_by_customer ON orders (customer_id);
CREATE INDEX lines_by_product ON order_lines (product_id);

INSERT INTO customers (name, city)
WITH given(name) AS (VALUES ('Anna'), ('Björn'), ('Chidi'), ('Dalia'), ('Emre'), ('Fen'), ('Grace'), ('Hiro')),
     family(name, city) AS (VALUES ('Rossi', 'Turin'), ('Berg', 'Malmö'), ('Okafor', 'Lagos'), ('Haddad', 'Amman'), ('Silva', 'Porto'))
SELECT given.name || ' ' || family.name, family.city FROM given CROSS JOIN family;

INSERT INTO products (name, price) VALUES
  ('Keyboard', 24.9), ('Mouse', 12.5), ('Monitor', 189.99), ('Webcam', 45.5), ('Headset', 59.9), ('Desk lamp', 17.25),
  ('USB hub', 21.9), ('Laptop stand', 32.5), ('Cable', 4.99), ('Microphone', 79.5), ('Speaker', 39.9), ('Notebook', 3.75);

INSERT INTO orders (id, customer_id, status)
WITH RECURSIVE n(i) AS (VALUES (0) UNION ALL SELECT i + 1 FROM n WHERE i < 499)
SELECT 5001 + i, 1 + i * 7 % 40, iif(i % 3 = 0, 'shipped', 'open') FROM n;

INSERT INTO order_lines (order_id, line, product_id, quantity)
WITH n(line) AS (VALUES (1), (2), (3), (4))
SELECT id, line, 1 + (id * 5 + line + 2) % 12, 1 + (id + line) % 3 FROM orders CROSS JOIN n WHERE line <= 1 + id % 4;

INSERT INTO shipments (order_id, carrier)
SELECT id, iif(id % 2, 'DHL', 'UPS') FROM orders WHERE status = 'shipped';
