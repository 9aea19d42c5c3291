- name: item_search
  query: |
    SELECT i.ItemId, i.Sku, i.Name, c.Name AS Category, JSON_VALUE(i.Attributes, '$.color') AS Color,
           ISNULL((SELECT SUM(Available) FROM dbo.vAvailable v WHERE v.ItemId = i.ItemId), 0) AS Available, p.Price
    FROM dbo.Items i
    INNER JOIN dbo.Categories c ON c.CategoryId = i.CategoryId
    OUTER APPLY (SELECT TOP 1 Price FROM dbo.Prices WHERE ItemId = i.ItemId AND ValidFrom <= GETDATE() ORDER BY ValidFrom DESC) p
    WHERE i.IsDeleted = 0
  children:
    - name: keywords
      parentLink: [ItemId]
      value: Keyword
      query: SELECT i.ItemId, LTRIM(k.value) AS Keyword FROM dbo.Items i CROSS APPLY STRING_SPLIT(i.Keywords, ',') k
    - name: stock
      parentLink: [ItemId]
      query: SELECT v.*, w.City FROM dbo.vAvailable v JOIN dbo.Warehouses w ON w.Code = v.WarehouseCode ORDER BY w.City
- name: order_api
  refreshAllOn: [dbo.Settings]
  query: |
    SELECT o.OrderId, o.[Status], o.PlacedAt, [Customer Name] = c.Name, t.Net,
           Gross = CAST(t.Net * (1 + (SELECT CONVERT(decimal(4,2), Value) FROM dbo.Settings WHERE Name = 'VatRate')) AS decimal(12,2))
    FROM dbo.[Order] o JOIN dbo.Customers c ON c.CustomerId = o.CustomerId
    CROSS APPLY (SELECT SUM(Qty * UnitPrice) AS Net FROM dbo.OrderLines l WHERE l.OrderId = o.OrderId) t
  children:
    - name: lines
      parentLink: [OrderId]
      query: SELECT l.*, l.Qty * l.UnitPrice AS Amount FROM dbo.OrderLines l ORDER BY l.LineNumber
      children:
        - name: item
          cardinality: ONE
          parentLink: [ItemId]
          query: SELECT ItemId, Sku, Name FROM dbo.Items
    - name: lastShipment
      cardinality: ONE
      parentLink: [OrderId]
      query: SELECT ShipmentId, OrderId, Carrier FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY OrderId ORDER BY ShippedAt DESC) AS rn FROM dbo.Shipments) x WHERE rn = 1
- name: customer_360
  query: |
    SELECT c.CustomerId, c.Name, COUNT(DISTINCT o.OrderId) AS Orders, SUM(l.Qty * l.UnitPrice) AS Lifetime, MAX(o.PlacedAt) AS LastOrder,
           IIF(MAX(o.PlacedAt) >= DATEADD(day, -90, SYSUTCDATETIME()), 'active', 'lapsed') AS Segment
    FROM Customers c LEFT JOIN [Order] o ON o.CustomerId = c.CustomerId LEFT JOIN OrderLines l ON l.OrderId = o.OrderId
    GROUP BY c.CustomerId, c.Name
  children:
    - name: monthly
      parentLink: [CustomerId]
      query: SELECT CustomerId, YEAR(PlacedAt) AS [Year], MONTH(PlacedAt) AS [Month], COUNT(*) AS Orders FROM [Order] GROUP BY CustomerId, YEAR(PlacedAt), MONTH(PlacedAt) ORDER BY [Year], [Month]
- name: category_tree
  query: |
    ;WITH Tree (CategoryId, Name, Path, Depth) AS (
      SELECT CategoryId, Name, CAST(Name AS nvarchar(1000)), 0 FROM dbo.Categories WHERE ParentId IS NULL
      UNION ALL
      SELECT c.CategoryId, c.Name, CAST(t.Path + N' / ' + c.Name AS nvarchar(1000)), t.Depth + 1 FROM dbo.Categories c JOIN Tree t ON c.ParentId = t.CategoryId
    )
    SELECT t.*, (SELECT COUNT(*) FROM dbo.Items i WHERE i.CategoryId = t.CategoryId AND i.IsDeleted = 0) AS ItemCount FROM Tree t;
  children:
    - name: subcategories
      parentLink: [ParentId]
      query: SELECT CategoryId AS Id, ParentId, Name FROM dbo.Categories ORDER BY Name
- name: supplier_catalog
  query: |
    SELECT s.*, STUFF((SELECT ', ' + i.Sku FROM dbo.ItemSuppliers x JOIN dbo.Items i ON i.ItemId = x.ItemId WHERE x.SupplierId = s.SupplierId ORDER BY i.Sku FOR XML PATH('')), 1, 2, '') AS Skus
    FROM dbo.Suppliers s WHERE s.IsActive = 1
  children:
    - name: offers
      parentLink: [SupplierId]
      query: |
        SELECT x.SupplierId, x.ItemId, ROUND(x.Cost * r.ToEuro, 2) AS CostEur, RANK() OVER (PARTITION BY x.ItemId ORDER BY x.Cost * r.ToEuro) AS PriceRank
        FROM dbo.ItemSuppliers x JOIN dbo.Suppliers s ON s.SupplierId = x.SupplierId JOIN dbo.Rates r ON r.Currency = s.Currency
- name: reorder_list
  query: |
    WITH OnHand AS (SELECT ItemId, SUM(OnHand) AS Qty FROM dbo.Stock GROUP BY ItemId),
         Demand AS (SELECT l.ItemId, SUM(l.Qty) AS Qty FROM dbo.OrderLines l WHERE l.OrderId IN (SELECT OrderId FROM dbo.[Order] WHERE [Status] = 'Open') GROUP BY l.ItemId)
    SELECT TOP 100 PERCENT i.ItemId, i.Sku, COALESCE(h.Qty, 0) - COALESCE(d.Qty, 0) AS Projected,
           (SELECT STRING_AGG(s.Name, '; ') WITHIN GROUP (ORDER BY x.Cost) FROM dbo.ItemSuppliers x JOIN dbo.Suppliers s ON s.SupplierId = x.SupplierId WHERE x.ItemId = i.ItemId) AS Suppliers
    FROM dbo.Items i LEFT JOIN OnHand h ON h.ItemId = i.ItemId LEFT JOIN Demand d ON d.ItemId = i.ItemId
    WHERE COALESCE(h.Qty, 0) - COALESCE(d.Qty, 0) < i.ReorderLevel
    ORDER BY Projected
- name: bin_ledger
  query: SELECT b.BinId, CONCAT(b.WarehouseCode, '-', b.Aisle, '-', RIGHT('00' + CAST(b.Shelf AS varchar(3)), 2)) AS Label FROM dbo.Bins b
  children:
    - name: ledger
      parentLink: [BinId]
      query: |
        SELECT m.*, SUM(m.Delta) OVER (PARTITION BY m.BinId, m.ItemId ORDER BY m.MovedAt, m.MovementId ROWS UNBOUNDED PRECEDING) AS Balance
        FROM (SELECT MovementId, ToBinId AS BinId, ItemId, Qty AS Delta, MovedAt FROM dbo.Movements WHERE ToBinId IS NOT NULL
              UNION ALL SELECT MovementId, FromBinId, ItemId, -Qty, MovedAt FROM dbo.Movements WHERE FromBinId IS NOT NULL) m
        ORDER BY m.MovedAt
- name: kit_bom
  query: SELECT ItemId, Sku, Name FROM dbo.Items i WHERE EXISTS (SELECT * FROM dbo.KitParts k WHERE k.KitId = i.ItemId)
  children:
    - name: parts
      parentLink: [KitId]
      query: |
        WITH Bom AS (SELECT KitId, PartId, Qty FROM dbo.KitParts
                     UNION ALL SELECT b.KitId, k.PartId, b.Qty * k.Qty FROM Bom b JOIN dbo.KitParts k ON k.KitId = b.PartId)
        SELECT b.KitId, i.Sku, SUM(b.Qty) AS Qty FROM Bom b JOIN dbo.Items i ON i.ItemId = b.PartId GROUP BY b.KitId, i.Sku
- name: stock_pivot
  query: |
    SELECT ItemId, Sku, ISNULL([AMS], 0) AS Amsterdam, ISNULL([BER], 0) AS Berlin
    FROM (SELECT i.ItemId, i.Sku, b.WarehouseCode, s.OnHand FROM dbo.Items i JOIN dbo.Stock s ON s.ItemId = i.ItemId JOIN dbo.Bins b ON b.BinId = s.BinId) src
    PIVOT (SUM(OnHand) FOR WarehouseCode IN ([AMS], [BER])) pvt
- name: picking_slip
  query: |
    SELECT o.OrderId, a.City, a.Zip, o.PlacedAt,
           JSON_QUERY((SELECT i.Sku AS [item.sku], l.Qty AS qty FROM dbo.OrderLines l JOIN dbo.Items i ON i.ItemId = l.ItemId WHERE l.OrderId = o.OrderId ORDER BY l.LineNumber FOR JSON PATH)) AS Lines,
           CAST(CASE WHEN NOT EXISTS (SELECT 1 FROM dbo.OrderLines l WHERE l.OrderId = o.OrderId AND l.Qty > (SELECT ISNULL(SUM(v.Available), 0) FROM dbo.vAvailable v WHERE v.ItemId = l.ItemId)) THEN 1 ELSE 0 END AS bit) AS CanShip
    FROM dbo.[Order] o OUTER APPLY OPENJSON(o.ShipTo) WITH (City nvarchar(60) '$.city', Zip varchar(10) '$.zip') a
    WHERE o.[Status] = 'Open'
