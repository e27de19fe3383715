use Mojolicious::Lite -signatures;

post "/order" => sub ($c) {
    syswrite STDOUT, "+order\n";
    my $kept = $c->render_later->tx;
    Mojo::IOLoop->timer($c->param("ms") / 1000 => sub {
        syswrite STDOUT, "-order\n";
        $c->render(text => "ok") if $kept;
    });
};
app->start;
