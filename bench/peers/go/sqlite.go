//go:build drivers && go1.26

// The routes on SQLite, with prepared statements. They take no request's context, which would cost
// the driver a goroutine for each row.
package main

import (
	"database/sql"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"

	_ "github.com/mattn/go-sqlite3"
)

// The same as the probe's default.
const sqliteReaders = 4

var oneWorld, firstWorlds *sql.Stmt

func handleSqliteWorld(w http.ResponseWriter, r *http.Request) {
	var found world
	if err := oneWorld.QueryRow(rand.IntN(10000)+1).Scan(&found.ID, &found.RandomNumber); err != nil {
		sendError(w, err)
		return
	}
	sendJSON(w, &found)
}

func handleSqliteWorlds(w http.ResponseWriter, r *http.Request) {
	n, _ := strconv.Atoi(r.FormValue("n"))
	rows, err := firstWorlds.Query(n)
	if err != nil {
		sendError(w, err)
		return
	}
	defer rows.Close()
	sendWorlds(w, rows)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func init() {
	path, found := strings.CutPrefix(os.Getenv("DATABASE_URL"), "sqlite:")
	if !found {
		return
	}
	file := must(sql.Open("sqlite3", path+"?_journal_mode=WAL&_mutex=no"))
	file.SetMaxOpenConns(sqliteReaders)
	file.SetMaxIdleConns(sqliteReaders)
	oneWorld = must(file.Prepare("SELECT id, randomnumber FROM world WHERE id = $1"))
	firstWorlds = must(file.Prepare("SELECT id, randomnumber FROM world WHERE id <= $1 ORDER BY id"))
	http.HandleFunc("/db", handleSqliteWorld)
	http.HandleFunc("/rows", handleSqliteWorlds)
}
