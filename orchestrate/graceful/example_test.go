package graceful_test

import (
	"context"
	"fmt"

	"softstop.example/softstop/orchestrate/graceful"
)

func step(text string) func(context.Context) error {
	return func(context.Context) error {
		fmt.Println(text)
		return nil
	}
}

func Example() {
	app := graceful.New("orders")
	app.OnDrain("deregister", step("left the registry"))
	app.OnStop("db", step("closed the database"), graceful.After("outbox"))
	app.OnStop("outbox", step("flushed the outbox"))
	app.OnStop("logs", step("flushed the logs"), graceful.Phase(1))

	app.Stop() // as TERM would
	fmt.Println(app.Wait())
	// Output:
	// left the registry
	// flushed the outbox
	// closed the database
	// flushed the logs
	// <nil>
}

func ExampleApp_Pool() {
	app := graceful.New("orders")
	workers := app.Pool("workers", 1)
	for order := range 2 {
		_ = workers.Submit(context.Background(), func(context.Context) { fmt.Println("shipped", order) })
	}

	_ = app.Shutdown(context.Background())
	fmt.Println(workers.Submit(context.Background(), func(context.Context) {}))
	// Output:
	// shipped 0
	// shipped 1
	// the app is shutting down
}

func ExampleApp_Tracker() {
	app := graceful.New("mailer")
	jobs := app.Tracker("jobs")
	app.OnStop("smtp", step("closed the connection"))
	if jobs.Begin() {
		go func() {
			defer jobs.End()
			<-app.Draining()
			fmt.Println("sent the last mail")
		}()
	}

	_ = app.Shutdown(context.Background())
	// Output:
	// sent the last mail
	// closed the connection
}
