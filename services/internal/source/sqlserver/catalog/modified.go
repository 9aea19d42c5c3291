package catalog

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/source/sqlserver/connection"
	"github.com/rootstream/rootstream/streams/timing"
)

// Every ALTER of a table or view moves its modify_date, and so does a change of its indexes.
var modifiedSQL = `SELECT ` + connection.NameIndex + `, o.object_id, o.modify_date, GETDATE() FROM ` +
	connection.NamedIn("sys.objects", "object_id, modify_date")

// clockTick is longer than one tick of the server's clock. Two ALTERs within one tick leave the same modify_date.
const clockTick = 20 * time.Millisecond

// Stamp implements source.Catalog.
func (c *Catalog) Stamp(ctx context.Context, tables []model.TableName) (stamp string, err error) {
	err = connection.AwaitUnlocked(ctx, tables, func() ([]model.TableName, error) {
		modified, locked, err := c.ReadModified(ctx, tables)
		stamp = fmt.Sprint(modified)
		return locked, err
	})
	return stamp, err
}

// ReadModified returns each table's object id and modify_date. If a date is very recent, it waits for the
// clock to tick and reads again, so that the next ALTER is sure to change the date. It leaves out the
// tables of other databases, and returns the locked tables separately.
func (c *Catalog) ReadModified(ctx context.Context, tables []model.TableName) (map[model.TableName]string, []model.TableName, error) {
	var before map[model.TableName]string
	for {
		fresh := false
		dates, err := connection.ReadUnlocked(ctx, c.db, modifiedSQL, tables, func(scan func(...any) error) (string, error) {
			var id int
			var modified, now time.Time
			err := scan(&id, &modified, &now)
			fresh = fresh || now.Sub(modified).Abs() < clockTick
			return fmt.Sprint(id, modified.UnixMilli()), err
		})
		versions := map[model.TableName]string{}
		for table, rows := range dates.Rows {
			versions[table] = rows[0]
		}
		if err != nil || !fresh || maps.Equal(versions, before) {
			return versions, dates.Locked, err
		}
		before = versions
		if err := timing.Sleep(ctx, clockTick); err != nil {
			return nil, nil, err
		}
	}
}
