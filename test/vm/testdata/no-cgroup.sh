want 0 '*limits *held *watch*not delegated*systemd-run*' gosandbox probe --memory 64M
want 125 '*--cpus*systemd-run*' gosandbox run --cpus 1 -- true
