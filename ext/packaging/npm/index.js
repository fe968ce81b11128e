// Loads sqlite-mapreduce into a node:sqlite or better-sqlite3 database. See index.d.ts.
"use strict";

const path = require("node:path");

const getLoadablePath = () => path.join(__dirname, "mapreduce.so");
const getExamplesPath = () => path.join(__dirname, "examples.so");
const getIncludePath = () => __dirname;

function load(db) {
  db.loadExtension(getLoadablePath());
}

function openGate(db) {
  db.loadExtension(getLoadablePath(), "sqlite3_mapreduce_open_init");
}

function closeGate(db) {
  db.exec("SELECT mr_lock()");
}

module.exports = { load, openGate, closeGate, getLoadablePath, getExamplesPath, getIncludePath };
