use Time::HiRes "time", "sleep";

sub {
    my ($ms) = $_[0]{QUERY_STRING} =~ /(\d+)/;
    my $end = time + $ms / 1000;
    syswrite STDOUT, "+order\n";
    sleep 0.005 while time < $end;
    syswrite STDOUT, "-order\n";
    [200, ["Content-Length" => 2], ["ok"]];
};
