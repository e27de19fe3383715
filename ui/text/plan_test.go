package text

import (
	"strings"
	"testing"

	"softstop.example/softstop/orchestrate/estimate"
	"softstop.example/softstop/orchestrate/event"
	"softstop.example/softstop/orchestrate/report"
)

func replicasAndAStore() event.Plan {
	stages := []event.PlannedStage{
		{Stage: report.Terminate, Action: "TERM", Label: "TERM", TimeoutMS: 10_000},
		{Stage: report.Kill, Action: "KILL", Label: "KILL", TimeoutMS: 5000},
	}
	spared := []event.PlannedStage{stages[0], {Stage: report.Kill, Skipped: true, Reason: "a data store"}}
	abrupt := []string{"TERM will end it at once"}
	apps := []event.Wait{{ID: 2, Name: "app", Reason: "its clients"}, {ID: 3, Name: "app", Reason: "its clients"}}
	return event.Plan{Verb: event.VerbStop, WorstMS: 1_000_000, Targets: []event.Target{
		{ID: 1, Name: "nginx", PID: 10, User: "www", Stages: stages},
		{ID: 2, Name: "app", Host: "a", PID: 20, User: "app", Stages: stages, Warnings: abrupt, WaitsFor: []event.Wait{{ID: 1}}},
		{ID: 3, Name: "app", Host: "b", PID: 30, User: "app", Stages: stages, Warnings: abrupt, WaitsFor: []event.Wait{{ID: 1}}},
		{ID: 4, Name: "db", PID: 40, User: "db", Stages: spared, Spared: true, WaitsFor: apps},
	}}
}

func TestPlan(t *testing.T) {
	expected := estimate.Estimate{TotalMS: 14_200, Shares: []estimate.Share{
		{MS: 1400}, {MS: 11_800, Work: estimate.Work{InHand: 7}}, {MS: 1000, Guessed: true}, {MS: 1000},
	}}
	const want = `Plan: stop 4 targets, about 14s (16m40s at worst)
  warning: app@a, app@b: TERM will end it at once
  first  nginx  PID 10 www  1.4s              TERM → KILL
  then   app@a  PID 20 app  11.8s, 7 in hand  TERM → KILL
         app@b  PID 30 app                    TERM → KILL
  last   db     PID 40 db   1s                TERM, never killed
  The time is from the history, with 1 guess.`
	if got := strings.Join(Plan(replicasAndAStore(), expected, false), "\n"); got != want {
		t.Error(got)
	}
}

func TestDetailsTellReplicasApart(t *testing.T) {
	got := strings.Join(Plan(replicasAndAStore(), estimate.Estimate{}, true), "\n")
	if !strings.Contains(got, "waits for  app@a, app@b (its clients)") || !strings.Contains(got, "terminate  TERM, up to 10s") {
		t.Error(got)
	}
}

func TestALongDrainGoesByItsName(t *testing.T) {
	target := replicasAndAStore().Targets[0]
	drain := event.PlannedStage{Stage: report.Drain, Label: "hold new clients, finish requests"}
	target.Stages = append([]event.PlannedStage{drain}, target.Stages...)
	if got := Stages(target); got != "drain → TERM → KILL" {
		t.Error(got)
	}
}

func TestLogLine(t *testing.T) {
	if got := LogLine("\t\x1b[1;31mERROR\x1b[0m \x1b[2J\r\n"); got != `    ERROR \x1b[2J` {
		t.Error(got)
	}
}
