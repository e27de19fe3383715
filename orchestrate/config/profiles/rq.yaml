process: [rq, rqworker, rq.cli]
match: '^rq:|rqworker(\s|$)|rq(\.cli)? worker(-pool)?(\s|$)'
role: app
# The first TERM lets the job finish, and the second kills it.
drain: {signal: TERM, timeout: 15m}
terminate: {signal: TERM, limit: 0}
jobs: children
