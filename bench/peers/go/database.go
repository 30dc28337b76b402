//go:build drivers && go1.26

// The routes on PostgreSQL. pgx prepares each statement once for a connection, and caches it.
package main

import (
	"context"
	"html/template"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v4/pgxpool"
)

// The same as the probe's default.
const poolSize = 16

type world struct {
	ID           int32 `json:"id"`
	RandomNumber int32 `json:"randomNumber"`
}

type fortune struct {
	ID      int32
	Message string
}

var pool *pgxpool.Pool

var fortunesView = template.Must(template.New("fortunes").Parse(
	`<!doctype html><html><head><title>Fortunes</title></head><body><table>` +
		`<tr><th>id</th><th>message</th></tr>` +
		`{{range .}}<tr><td>{{.ID}}</td><td>{{.Message}}</td></tr>{{end}}` +
		`</table></body></html>`))

// Queries take no request's context: pgx is cheaper when it has none to watch.
func handleDB(w http.ResponseWriter, r *http.Request) {
	id := rand.IntN(10000) + 1
	if given := r.URL.Query().Get("id"); given != "" {
		id, _ = strconv.Atoi(given)
	}
	var found world
	err := pool.QueryRow(context.Background(), "SELECT id, randomnumber FROM world WHERE id = $1", id).
		Scan(&found.ID, &found.RandomNumber)
	if err != nil {
		sendError(w, err)
		return
	}
	sendJSON(w, &found)
}

func queryFortunes() ([]fortune, error) {
	rows, err := pool.Query(context.Background(), "SELECT id, message FROM fortune")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := make([]fortune, 0, 16)
	var each fortune
	for rows.Next() && rows.Scan(&each.ID, &each.Message) == nil {
		all = append(all, each)
	}
	return all, rows.Err()
}

func handleFortunes(w http.ResponseWriter, r *http.Request) {
	all, err := queryFortunes()
	if err != nil {
		sendError(w, err)
		return
	}
	all = append(all, fortune{0, "Additional fortune added at request time."})
	slices.SortFunc(all, func(a, b fortune) int { return strings.Compare(a.Message, b.Message) })
	sendView(w, fortunesView, all)
}

func handleWorlds(w http.ResponseWriter, r *http.Request) {
	n, _ := strconv.Atoi(r.URL.Query().Get("n"))
	rows, err := pool.Query(context.Background(), "SELECT id, randomnumber FROM world WHERE id <= $1 ORDER BY id", n)
	if err != nil {
		sendError(w, err)
		return
	}
	defer rows.Close()
	sendWorlds(w, rows)
}

type cursor interface {
	Next() bool
	Scan(...any) error
}

func sendWorlds(w http.ResponseWriter, rows cursor) {
	var all []world
	var each world
	for rows.Next() && rows.Scan(&each.ID, &each.RandomNumber) == nil {
		all = append(all, each)
	}
	sendJSON(w, all)
}

func init() {
	url := os.Getenv("DATABASE_URL")
	if !strings.HasPrefix(url, "postgres") {
		return
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		log.Fatal(err)
	}
	config.MaxConns = poolSize
	if pool, err = pgxpool.ConnectConfig(context.Background(), config); err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("/db", handleDB)
	http.HandleFunc("/fortunes", handleFortunes)
	http.HandleFunc("/rows", handleWorlds)
}
