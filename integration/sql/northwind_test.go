package sql_test

import (
	"testing"

	"github.com/rootstream/rootstream/integration/rig"
)

func northwindViews() []*rig.Entity {
	// Each price moves the average, and so decides about every product.
	aboveAverage := view("Products Above Average Price", "ProductName")
	aboveAverage.Settings = rig.Settings{"refreshAllOn": []string{"dbo.Products"}}
	return []*rig.Entity{
		view("Alphabetical list of products", "ProductID"),
		view("Category Sales for 1997", "CategoryName"),
		view("Current Product List", "ProductID"),
		view("Customer and Suppliers by City", "Relationship", "CompanyName"),
		view("Invoices", "OrderID", "ProductID"),
		view("Order Details Extended", "OrderID", "ProductID"),
		view("Order Subtotals", "OrderID"),
		view("Orders Qry", "OrderID"),
		view("Product Sales for 1997", "CategoryName", "ProductName"),
		aboveAverage,
		view("Products by Category", "CategoryName", "ProductName"),
		view("Quarterly Orders", "CustomerID"),
		view("Sales by Category", "CategoryID", "ProductName"),
		view("Sales Totals by Amount", "OrderID"),
		view("Summary of Sales by Quarter", "OrderID"),
		view("Summary of Sales by Year", "OrderID"),
	}
}

// The orders that are chosen are those that the views of 1997 show.
var northwindChanges = script{
	choices: map[string]string{
		"order": `SELECT OrderID FROM Orders o WHERE YEAR(OrderDate) = 1997 AND YEAR(ShippedDate) = 1997 AND CustomerID IS NOT NULL
			AND EXISTS (SELECT * FROM [Order Details] d WHERE d.OrderID = o.OrderID)`,
		"product":   "SELECT ProductID FROM [Order Details] WHERE OrderID = {order}",
		"unordered": "SELECT ProductID FROM Products EXCEPT SELECT ProductID FROM [Order Details] WHERE OrderID = {order}",
		"category":  "SELECT DISTINCT CategoryID FROM Products WHERE CategoryID IS NOT NULL",
		"customer":  "SELECT CustomerID FROM Orders WHERE OrderID = {order}",
		"stranger":  "SELECT CustomerID FROM Customers WHERE CustomerID <> '{customer}'",
		"supplier":  "SELECT SupplierID FROM Suppliers",
		"employee":  "SELECT DISTINCT EmployeeID FROM Orders",
		"shipper":   "SELECT DISTINCT ShipVia FROM Orders",
	},
	changes: []string{
		"UPDATE [Order Details] SET Quantity = Quantity + 900, Discount = 0.05 WHERE OrderID = {order} AND ProductID = {product}",
		"UPDATE [Order Details] SET ProductID = {unordered} WHERE OrderID = {order} AND ProductID = {product}",
		"INSERT [Order Details] VALUES ({order}, {unordered}, 12.5, 3, 0)",
		"DELETE [Order Details] WHERE OrderID = {order} AND ProductID = {product}",

		"UPDATE Orders SET OrderDate = '19980101', ShippedDate = NULL WHERE OrderID = {order}",
		"UPDATE Orders SET CustomerID = '{stranger}', EmployeeID = {employee}, ShipVia = {shipper}, Freight = 1.25 WHERE OrderID = {order}",
		"UPDATE Orders SET CustomerID = NULL WHERE OrderID = {order}",
		`INSERT Orders (CustomerID, EmployeeID, ShipVia, OrderDate, ShippedDate)
			VALUES ('{stranger}', {employee}, {shipper}, '19970505', '19970506');
			UPDATE [Order Details] SET OrderID = (SELECT MAX(OrderID) FROM Orders) WHERE OrderID = {order}`,
		"DELETE [Order Details] WHERE OrderID = {order}; DELETE Orders WHERE OrderID = {order}",

		"UPDATE Products SET ProductName = N'Knäckebröd {n}' WHERE ProductID = {product}",
		"UPDATE Products SET CategoryID = {category} WHERE ProductID = {product}",
		"UPDATE Products SET ProductName = N'Both {n}', CategoryID = {category}, UnitPrice = UnitPrice + 700 WHERE ProductID = {product}",
		"UPDATE Products SET Discontinued = 1 - Discontinued, CategoryID = NULL WHERE ProductID = {product}",
		"INSERT Products (ProductName, CategoryID, UnitPrice) VALUES (N'New {n}', {category}, 99)",
		"DELETE [Order Details] WHERE ProductID = {product}; DELETE Products WHERE ProductID = {product}",

		"UPDATE Categories SET CategoryName = N'Kind {n}' WHERE CategoryID = {category}",
		`INSERT Categories (CategoryName) VALUES (N'Heir {n}');
			UPDATE Products SET CategoryID = (SELECT MAX(CategoryID) FROM Categories) WHERE CategoryID = {category};
			DELETE Categories WHERE CategoryID = {category}`,

		"UPDATE Customers SET CompanyName = N'Société {n}', City = N'Århus' WHERE CustomerID = '{customer}'",
		`INSERT Customers (CustomerID, CompanyName) VALUES ('C{n}', N'Buyer {n}');
			UPDATE Orders SET CustomerID = 'C{n}' WHERE CustomerID = '{customer}'; DELETE Customers WHERE CustomerID = '{customer}'`,

		"UPDATE Suppliers SET ContactName = NULL, City = N'Town {n}' WHERE SupplierID = {supplier}",
		"UPDATE Suppliers SET CompanyName = N'Maker {n}' WHERE SupplierID = {supplier}",
		`INSERT Suppliers (CompanyName) VALUES (N'Seller {n}');
			UPDATE Products SET SupplierID = NULL WHERE SupplierID = {supplier}; DELETE Suppliers WHERE SupplierID = {supplier}`,

		"UPDATE Employees SET LastName = N'Name {n}' WHERE EmployeeID = {employee}",
		`INSERT Employees (FirstName, LastName) VALUES (N'New', N'Hire {n}');
			UPDATE Orders SET EmployeeID = (SELECT MAX(EmployeeID) FROM Employees) WHERE EmployeeID = {employee};
			UPDATE Employees SET ReportsTo = NULL WHERE ReportsTo = {employee}; DELETE EmployeeTerritories WHERE EmployeeID = {employee};
			DELETE Employees WHERE EmployeeID = {employee}`,

		"UPDATE Shippers SET CompanyName = N'Ship {n}' WHERE ShipperID = {shipper}",
		`INSERT Shippers (CompanyName) VALUES (N'Carrier {n}');
			UPDATE Orders SET ShipVia = (SELECT MAX(ShipperID) FROM Shippers) WHERE ShipVia = {shipper};
			DELETE Shippers WHERE ShipperID = {shipper}`,
	},
}

// The login has only what `plan --sql` grants.
func TestNorthwindsViewsAreFollowed(t *testing.T) {
	t.Parallel()
	source, views := rig.SQLServer(t).LoadNorthwind(), northwindViews()
	if n := source.Count("SELECT COUNT(*) FROM sys.objects WHERE type = 'V'"); n != len(views) {
		t.Fatalf("Northwind has %d views, and the test %d", n, len(views))
	}
	if !*whole {
		source.Exec("DELETE [Order Details] WHERE OrderID % 12 <> 0", "DELETE Orders WHERE OrderID % 12 <> 0")
	}
	p := rig.Deploy(t, rig.Options{}).Pipeline(source.AsReader(), rig.Couchbase(t), views...)
	p.Limits["enableCapture"] = false
	northwindChanges.follow(t, p)
}
