UPDATE Categories SET Name = N'Ironware' WHERE CategoryId = 1
UPDATE Categories SET ParentId = 4 WHERE CategoryId = 2
UPDATE Suppliers SET Name = N'Nuts & Co', Currency = 'USD' WHERE SupplierId = 2
UPDATE Suppliers SET IsActive = 1 - IsActive WHERE SupplierId IN (1, 3)
UPDATE Items SET Sku = 'SC-5', Keywords = N'screw, m5', Attributes = N'{"color":"brass"}', CategoryId = 2 WHERE ItemId = 1
UPDATE Items SET IsDeleted = 1 - IsDeleted, ReorderLevel = 900 WHERE ItemId IN (2, 5)
UPDATE ItemSuppliers SET Cost = 0.01 WHERE ItemId = 1 AND SupplierId = 1
UPDATE ItemSuppliers SET ItemId = 2 WHERE ItemId = 3
UPDATE Prices SET ValidFrom = '2999-01-01' WHERE ItemId = 1 AND ValidTo IS NULL
UPDATE Rates SET ToEuro = 0.1 WHERE Currency = 'USD'
UPDATE Warehouses SET City = N'Zaandam' WHERE Code = 'AMS'
UPDATE Bins SET WarehouseCode = 'BER', Shelf = 12 WHERE BinId = 2
UPDATE Stock SET OnHand = 50 WHERE ItemId = 3
UPDATE Stock SET ItemId = 4 WHERE BinId = 1
UPDATE Movements SET ToBinId = 2, Qty = 70 WHERE MovementId = 1
UPDATE Customers SET Name = N'Mara Öz' WHERE Name = N'Mara'
UPDATE [Order] SET CustomerId = '00000000-0000-0000-0000-000000000003', PlacedAt = GETDATE(), ShipTo = N'{"city":"Oslo"}' WHERE OrderId = 2
UPDATE [Order] SET [Status] = IIF(OrderId = 1, 'Open', 'Shipped') WHERE OrderId IN (1, 3)
UPDATE OrderLines SET OrderId = 2, Qty = 700 WHERE OrderId = 1 AND LineNumber = 2
UPDATE Shipments SET OrderId = 3 WHERE ShipmentId = 2
UPDATE KitParts SET PartId = 5, Qty = 9 WHERE KitId = 3 AND PartId = 2
UPDATE Settings SET Value = '0.09'
INSERT Categories VALUES (5, 3, N'Wood screws'); INSERT Items VALUES (6, 'WS-1', N'Wood screw', 5, NULL, N'wood', 10, 0)
INSERT Rates VALUES ('CHF', 1.05); INSERT Suppliers VALUES (4, N'Alp SA', 'CH', 'CHF', 1); INSERT ItemSuppliers VALUES (6, 4, 1, 1), (2, 4, 0.02, 2)
INSERT Warehouses VALUES ('OSL', N'Oslo'); INSERT Bins VALUES (4, 'OSL', 'C', 3); INSERT Stock VALUES (4, 2, 800, 0), (4, 6, 1, 0)
INSERT Prices VALUES (6, '2024-01-01', NULL, 3); INSERT Movements VALUES (5, 1, 2, 4, 5, '2026-12-30'); INSERT KitParts VALUES (1, 6, 3)
INSERT Customers VALUES ('00000000-0000-0000-0000-00000000000A', N'Pia', NULL); INSERT Shipments VALUES (3, 1, 'GLS', '2026-04-01')
INSERT [Order] VALUES (4, '00000000-0000-0000-0000-00000000000A', 'Open', '2020-01-01', NULL); INSERT OrderLines VALUES (4, 1, 6, 1, 3)
DELETE Stock WHERE ItemId = 2; DELETE Movements WHERE MovementId = 1; DELETE Shipments WHERE ShipmentId = 3; DELETE Prices WHERE ItemId = 1
DELETE Rates WHERE Currency = 'CHF'; DELETE KitParts WHERE KitId = 3; DELETE OrderLines WHERE OrderId = 2; DELETE Warehouses WHERE Code = 'BER'
DELETE Suppliers WHERE SupplierId = 2; DELETE Bins WHERE BinId = 4; DELETE Customers WHERE Name = N'Noor'; DELETE Categories WHERE CategoryId = 3
DELETE ItemSuppliers WHERE ItemId = 1; DELETE Items WHERE ItemId = 6; DELETE [Order] WHERE OrderId = 1; DELETE Settings
