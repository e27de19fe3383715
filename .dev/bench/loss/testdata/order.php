<?php
file_put_contents("ledger", "+order\n", FILE_APPEND);
for ($end = microtime(true) + $_GET["ms"] / 1000; microtime(true) < $end;) usleep(5000);
file_put_contents("ledger", "-order\n", FILE_APPEND);
echo "ok";
