package store

import "github.com/rootstream/rootstream/services/internal/model"

// Seal encrypts a text under the secret key, for keeping outside the store.
func (s *Store) Seal(text string) (string, error) { return s.vault.seal(text) }

// Unseal undoes Seal. It fails under another key, and for a text that was altered.
func (s *Store) Unseal(sealed string) (string, error) { return s.vault.unseal(sealed) }

// SealPipeline gives a copy of a pipeline with its credentials encrypted.
func (s *Store) SealPipeline(p *model.Pipeline) (*model.Pipeline, error) {
	return s.vault.sealPipeline(p)
}

// UnsealPipeline undoes SealPipeline.
func (s *Store) UnsealPipeline(p *model.Pipeline) (*model.Pipeline, error) {
	return s.vault.unsealPipeline(p)
}
