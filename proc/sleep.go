package proc

import (
	"context"
	"time"
)

// Sleep waits between two looks. It returns false if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
