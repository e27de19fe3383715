#!/bin/sh
node server.js | tee -a server.log
