package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"github.com/rootstream/rootstream/services/control/api"
	"github.com/rootstream/rootstream/services/internal/lifecycle"
	"github.com/rootstream/rootstream/services/internal/lists"
	"github.com/rootstream/rootstream/services/internal/model"
	"github.com/rootstream/rootstream/services/internal/store"
)

const (
	// Version is the format that this release writes, and the newest that it reads.
	// Version 2 only added fields, so a backup of version 1 is read as it is.
	Version = 2
	// maxBackupBytes leaves room within the largest request, so that every backup can be restored.
	maxBackupBytes = 7 << 20
)

type backupContents struct {
	Pipelines []backupPipeline `json:"pipelines"`
	// Access is sealed as a whole, since it holds the hashes of passwords.
	Access string `json:"access"`
}

type backupPipeline struct {
	model.Pipeline
	Entities []backupEntity `json:"entities"`
}

type backupEntity struct {
	Definition model.Entity `json:"definition"`
	// Columns is left out if they are those of the definition's table, which halves the backup of a large schema.
	Columns   []model.Column   `json:"columns,omitempty"`
	Schedules []model.Schedule `json:"schedules,omitempty"`
	// Started is set if the entity has ever been started, so the source may keep a slot or a subscription for it.
	Started bool `json:"started,omitempty"`
	// Source is a sealed store.SourceUse: the database that its documents came from, and the ids that it and its reader have there.
	Source string `json:"source,omitempty"`
	// used is Source decrypted, once the backup is open. It is nil for an entity that has never been started.
	used *store.SourceUse
}

// AccessRecords are the users, API tokens and policies, which another package keeps.
type AccessRecords interface {
	Dump(ctx context.Context) ([]byte, error)
	// Load adds the records of a dump, and then calls next. If next fails, Load removes the records again.
	Load(ctx context.Context, dump []byte, next func() error) (api.RestoredAccess, error)
}

// Create gives the configuration at one moment: all pipelines, or the one that is named.
func (s *Service) Create(ctx context.Context, pipeline string, records AccessRecords) (api.Backup, error) {
	contents := backupContents{Pipelines: []backupPipeline{}}
	err := s.Config.Exclusively(ctx, func(ctx context.Context) error {
		pipelines := s.Mirror.Pipelines()
		if pipeline != "" {
			p, err := s.Config.Pipeline(ctx, pipeline)
			if err != nil {
				return err
			}
			pipelines = []*model.Pipeline{p}
		}
		for _, p := range pipelines {
			sealed, err := s.Store.SealPipeline(p)
			if err != nil {
				return err
			}
			entities, err := s.backupEntities(s.Config.ViewsOf(p))
			if err != nil {
				return err
			}
			contents.Pipelines = append(contents.Pipelines, backupPipeline{*sealed, entities})
		}
		dump, err := records.Dump(ctx)
		if err == nil {
			contents.Access, err = s.Store.Seal(string(dump))
		}
		return err
	})
	if err != nil {
		return api.Backup{}, err
	}
	backup := api.Backup{Format: api.BackupFormat, Version: Version, CreatedAt: time.Now().UTC().Truncate(time.Second)}
	backup.Contents, err = json.Marshal(contents)
	if err != nil {
		return api.Backup{}, err
	}
	if len(backup.Contents) > maxBackupBytes {
		return api.Backup{}, api.Refuse(model.LimitExceeded.Issue("the configuration is larger than the 7 MiB that a restore takes").
			WithHint("Back up one pipeline at a time."))
	}
	backup.Seal, err = s.Store.Seal(fingerprint(backup.Contents))
	return backup, err
}

func (s *Service) backupEntities(views []store.View) (entities []backupEntity, err error) {
	entities = []backupEntity{}
	for _, v := range views {
		e := v.Entity
		if e.Phase() == lifecycle.Deleting {
			continue
		}
		entity := backupEntity{Definition: e.Definition, Columns: e.Columns, Schedules: e.Schedules, Started: e.Starts().Serial > 0}
		if table := e.Definition.Table; table != nil && store.Same(table.Columns, e.Columns) {
			entity.Columns = nil
		}
		if entity.Started {
			entity.Source, err = s.sealSource(v)
			if err != nil {
				return nil, err
			}
		}
		entities = append(entities, entity)
	}
	return entities, nil
}

func (s *Service) sealSource(v store.View) (string, error) {
	used := v.UsedSources().Current
	used.Inherited = lists.AppendNew(slices.Clone(used.Inherited), v.SubscriptionID(), v.ReaderID())
	text, err := json.Marshal(used)
	if err != nil {
		return "", err
	}
	return s.Store.Seal(string(text))
}

// openSource decrypts the record of which database an entity reads. A backup of version 1 has no such record, so the
// pipeline's source is used.
func (s *Service) openSource(p *model.Pipeline, e *backupEntity) error {
	if !e.Started {
		return nil
	}
	if e.Source == "" {
		e.used = &store.SourceUse{Settings: *p.Source, Inherited: []string{e.Definition.ID}}
		return nil
	}
	text, err := s.Store.Unseal(e.Source)
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(text), &e.used); err != nil {
		return err
	}
	return s.Registry.BindSource(&e.used.Settings)
}

// fingerprint hashes JSON. The hash does not depend on indentation, escaping or the order of an object's fields.
func fingerprint(text json.RawMessage) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // Invalid JSON is hashed as null, which matches no backup.
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(value) // A value that was just decoded can always be encoded.
	return hex.EncodeToString(sum.Sum(nil))
}

// open gives the contents of a backup, with nothing in them sealed.
func (s *Service) open(backup api.Backup) (contents backupContents, err error) {
	switch {
	case backup.Format != api.BackupFormat || backup.Version < 1:
		return contents, api.Refuse(model.BackupUnusable.Issue("this is not a backup of Rootstream"))
	case backup.Version > Version:
		issue := model.FormatTooNew.Issue("the backup has format %d, and this release reads up to %d", backup.Version, Version)
		return contents, api.Refuse(issue)
	}
	switch sealed, err := s.Store.Unseal(backup.Seal); {
	case err != nil:
		return contents, api.Refuse(model.BackupUnusable.Issue("the backup was made under another secret key").
			WithHint("Start the server on an empty store with the ROOTSTREAM_SECRET_KEY of the one that made the backup."))
	case sealed != fingerprint(backup.Contents):
		return contents, api.Refuse(model.BackupUnusable.Issue("the backup has been edited or damaged"))
	}
	if err := json.Unmarshal(backup.Contents, &contents); err != nil {
		return contents, err
	}
	for i := range contents.Pipelines {
		p, err := s.Store.UnsealPipeline(&contents.Pipelines[i].Pipeline)
		if err != nil {
			return contents, err
		}
		contents.Pipelines[i].Pipeline = *p
		for j := range contents.Pipelines[i].Entities {
			if err := s.openSource(p, &contents.Pipelines[i].Entities[j]); err != nil {
				return contents, err
			}
		}
	}
	contents.Access, err = s.Store.Unseal(contents.Access)
	return contents, err
}
