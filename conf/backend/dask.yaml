# A Dask cluster.
kind: dask
address: null          # a scheduler to join, as tcp://host:8786. If null, one starts on loopback
dashboard_port: null   # for the dashboard of a cluster that starts here, also on loopback
wait: 60               # seconds without any worker before the run gives up. If null, for ever
