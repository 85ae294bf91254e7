mxcp: 1
project: teas
profile: default
