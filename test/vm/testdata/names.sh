get='busybox wget -qO-'
want 0 served $get http://10.0.0.5/
want 0 served gosandbox run --allow good.test -- $get http://good.test/
want 0 served gosandbox run --allow good.test -- gosandbox run --allow good.test -- $get http://good.test/
want 0 served gosandbox call-hold --allow good.test -- gosandbox call-join -- $get http://good.test/
want 1 '*Permission denied' gosandbox run --allow good.test -- $get http://10.0.0.5/
want 1 '*bad address*' gosandbox run --allow good.test -- $get http://other.test/
want 1 '*bad address*' gosandbox run -- $get http://other.test/
want 0 good.test. sh -c 'grep test /run/asked | sort -u'

gosandbox egress-broker --socket "$PWD/broker" --allow good.test 2>log &
eventually test -S broker
want 0 served gosandbox run --broker broker -- $get http://good.test/
want 1 '*bad address*' gosandbox run --broker broker -- $get http://other.test/
