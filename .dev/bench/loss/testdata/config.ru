run lambda { |env|
  $stdout.syswrite "+order\n"
  sleep env["QUERY_STRING"][/\d+/].to_f / 1000
  $stdout.syswrite "-order\n"
  [200, {"content-length" => "2"}, ["ok"]]
}
