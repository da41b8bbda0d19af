mkdir package
echo '{"name": "tool", "version": "1.0.0", "bin": "tool.sh", "scripts": {"install": "touch built"}}' >package/package.json
printf '#!/bin/sh\necho done\n' >package/tool.sh
tar czf tool.tgz package
echo '{}' >package.json
npm install --offline --no-audit --no-fund --no-update-notifier --silent ./tool.tgz
[ -e node_modules/tool/built ]
node_modules/.bin/tool
