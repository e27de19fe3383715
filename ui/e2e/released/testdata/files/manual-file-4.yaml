x-jvm: &jvm
  user: app
  drain: {signal: USR2, timeout: 30s}
services:
  orders: {<<: *jvm, process: orders.jar}
  billing: {<<: *jvm, process: billing.jar}
