python3 -m venv --without-pip env
. env/bin/activate
[ "$(python -c 'import sys; print(sys.prefix)')" = "$PWD/env" ]
echo done
