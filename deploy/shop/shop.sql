-- The example shop, for sqlcmd, which takes APP_PASSWORD from its environment.
-- Every step is left out if it has been done.

IF DB_ID('shop') IS NULL
  CREATE DATABASE shop;
GO

ALTER DATABASE shop SET ALLOW_SNAPSHOT_ISOLATION ON;
GO

USE shop;
GO

IF OBJECT_ID('dbo.Customers') IS NULL
BEGIN
  SET XACT_ABORT ON;
  BEGIN TRANSACTION;

  CREATE TABLE dbo.Customers (
    CustomerId int NOT NULL PRIMARY KEY,
    Name nvarchar(80) NOT NULL,
    Email nvarchar(120) NULL
  );
  CREATE TABLE dbo.Orders (
    OrderId int NOT NULL PRIMARY KEY,
    CustomerId int NOT NULL REFERENCES dbo.Customers (CustomerId),
    Status varchar(12) NOT NULL
  );
  CREATE INDEX Orders_Customer ON dbo.Orders (CustomerId);
  CREATE TABLE dbo.OrderLines (
    OrderId int NOT NULL REFERENCES dbo.Orders (OrderId) ON DELETE CASCADE,
    LineNumber int NOT NULL,
    Product nvarchar(40) NOT NULL,
    Quantity int NOT NULL,
    UnitPrice decimal(10, 2) NOT NULL,
    PRIMARY KEY (OrderId, LineNumber)
  );
  CREATE TABLE dbo.Shipments (
    OrderId int NOT NULL PRIMARY KEY REFERENCES dbo.Orders (OrderId) ON DELETE CASCADE,
    Carrier varchar(12) NOT NULL
  );

  INSERT INTO dbo.Customers (CustomerId, Name, Email)
  SELECT value, CONCAT('Customer ', value), CONCAT('customer', value, '@example.com') FROM GENERATE_SERIES(1, 40);

  INSERT INTO dbo.Orders (OrderId, CustomerId, Status)
  SELECT value, 1 + value % 40, CASE WHEN value % 3 = 0 THEN 'shipped' ELSE 'open' END FROM GENERATE_SERIES(5001, 5500);

  INSERT INTO dbo.OrderLines (OrderId, LineNumber, Product, Quantity, UnitPrice)
  SELECT o.OrderId, p.LineNumber, p.Product, 1 + (o.OrderId + p.LineNumber) % 3, p.UnitPrice
  FROM dbo.Orders o
  JOIN (VALUES (1, 'Keyboard', 24.90), (2, 'Mouse', 12.50), (3, 'Monitor', 189.99)) AS p (LineNumber, Product, UnitPrice)
    ON p.LineNumber <= 1 + o.OrderId % 4;

  INSERT INTO dbo.Shipments (OrderId, Carrier)
  SELECT OrderId, CASE WHEN OrderId % 2 = 0 THEN 'DHL' ELSE 'UPS' END FROM dbo.Orders WHERE Status = 'shipped';

  COMMIT;
END
GO

-- The rest is a DBA's part, so that Rootstream's login only reads.

IF NOT EXISTS (SELECT 1 FROM sys.databases WHERE name = 'shop' AND is_cdc_enabled = 1)
  EXEC sys.sp_cdc_enable_db;
GO

IF OBJECT_ID('cdc.dbo_Customers_CT') IS NULL
  EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Customers', @role_name = NULL, @supports_net_changes = 0;
IF OBJECT_ID('cdc.dbo_Orders_CT') IS NULL
  EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Orders', @role_name = NULL, @supports_net_changes = 0;
IF OBJECT_ID('cdc.dbo_OrderLines_CT') IS NULL
  EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'OrderLines', @role_name = NULL, @supports_net_changes = 0;
IF OBJECT_ID('cdc.dbo_Shipments_CT') IS NULL
  EXEC sys.sp_cdc_enable_table @source_schema = N'dbo', @source_name = N'Shipments', @role_name = NULL, @supports_net_changes = 0;
GO

IF NOT EXISTS (SELECT 1 FROM sys.server_principals WHERE name = 'rootstream')
  CREATE LOGIN rootstream WITH PASSWORD = '$(APP_PASSWORD)';
GO

IF NOT EXISTS (SELECT 1 FROM sys.database_principals WHERE name = 'rootstream')
  CREATE USER rootstream FOR LOGIN rootstream;
GO

GRANT SELECT ON SCHEMA::dbo TO rootstream;
GRANT SELECT ON SCHEMA::cdc TO rootstream;
GRANT VIEW DEFINITION TO rootstream;
GRANT VIEW DATABASE STATE TO rootstream;
GO
