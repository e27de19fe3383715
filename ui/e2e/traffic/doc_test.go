// Package traffic judges the drain from outside by what the clients get and by the server's own ledger, on servers that
// know nothing of softstop. With -stops=20 -v it repeats each case beside a plain kill, and prints the totals.
package traffic
