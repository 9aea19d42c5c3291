package rest

func (s *server) routes() {}
