UPDATE reports SET environment = 7
INSERT INTO environments (digest, versions) VALUES (7, '{"numpy": "2.1.0", "python": "3.13.0"}')
INSERT INTO sweeps (id, time, code, platform, platforms, environment, findings) VALUES (1, 1700000000, 'c0de', 'H100', 'H100 linux', 7, '[["t SKIP", "keep", ["t"], {}, false]]')
