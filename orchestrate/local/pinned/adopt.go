package pinned

import "softstop.example/softstop/proc"

// OwnSession says that the main process's session was made for it alone.
func (s *System) OwnSession() { s.tree.OwnSession() }

// Adopt makes processes that do not descend from the main one a part of the target.
func (s *System) Adopt(helpers []*proc.Process) error {
	for _, helper := range helpers {
		if err := s.tree.Adopt(helper); err != nil {
			return err
		}
	}
	return nil
}
