package store

import "context"

// deploymentIDLength is enough to tell apart the few deployments that have restored one backup.
const deploymentIDLength = 8

// loadDeploymentID gives the id of the deployment that the store belongs to, and makes one for a store that has none. No backup has it.
func loadDeploymentID(ctx context.Context, texts Table[string]) (id string, err error) {
	_, err = texts.Upsert(ctx, "id", func(stored *string) error {
		id = *stored
		if id != "" {
			return Unchanged
		}
		id = NewID()[:deploymentIDLength]
		*stored = id
		return nil
	})
	return id, err
}

// ReaderID is the id under which a source keeps changes for a pipeline. A restored pipeline has the id of the original, which may
// still be running, so the deployment's id is a part of it.
func (s *Store) ReaderID(pipelineID string) string { return pipelineID + s.deploymentID }

// ReaderID is the Store.ReaderID of the entity's pipeline, for a view that a mirror has given.
func (v View) ReaderID() string { return v.Pipeline.ID + v.deploymentID }
