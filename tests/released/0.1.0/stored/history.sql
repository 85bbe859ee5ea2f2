BEGIN TRANSACTION;
CREATE TABLE attempts (
	report INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	test INTEGER NOT NULL, 
	outcome SMALLINT NOT NULL, 
	failure BIGINT NOT NULL, 
	culprit INTEGER, 
	PRIMARY KEY (report, position)
)
 WITHOUT ROWID

;
INSERT INTO "attempts" VALUES(15,0,3,1,6400674074399215254,NULL);
INSERT INTO "attempts" VALUES(17,0,4,1,-5221216088684474141,NULL);
INSERT INTO "attempts" VALUES(17,1,2,1,-2779375942734238734,NULL);
INSERT INTO "attempts" VALUES(17,2,6,1,-3050763619516042166,NULL);
INSERT INTO "attempts" VALUES(17,3,7,1,2555868431697399294,NULL);
INSERT INTO "attempts" VALUES(17,4,5,1,-1214528987800675495,NULL);
INSERT INTO "attempts" VALUES(17,5,1,1,-1214528987800675495,4);
INSERT INTO "attempts" VALUES(18,-1,11,1,6718350886123787287,NULL);
INSERT INTO "attempts" VALUES(18,2,3,4,6400674074399215254,NULL);
INSERT INTO "attempts" VALUES(18,5,12,1,4283081995023910738,NULL);
INSERT INTO "attempts" VALUES(18,7,10,1,117551683796273854,NULL);
INSERT INTO "attempts" VALUES(19,0,3,4,6400674074399215254,NULL);
INSERT INTO "attempts" VALUES(22,0,3,1,6400674074399215254,NULL);
INSERT INTO "attempts" VALUES(26,0,3,4,6400674074399215254,NULL);
INSERT INTO "attempts" VALUES(29,0,4,1,5533544568854526086,NULL);
INSERT INTO "attempts" VALUES(29,3,4,1,5533544568854526086,NULL);
INSERT INTO "attempts" VALUES(30,-1,11,1,6718350886123787287,NULL);
INSERT INTO "attempts" VALUES(30,1,12,1,4283081995023910738,NULL);
INSERT INTO "attempts" VALUES(30,2,10,1,117551683796273854,NULL);
INSERT INTO "attempts" VALUES(30,5,10,1,117551683796273854,NULL);
CREATE TABLE failures (
	id INTEGER NOT NULL, 
	digest BIGINT NOT NULL, 
	type TEXT NOT NULL, 
	message TEXT NOT NULL, 
	text TEXT NOT NULL, 
	phase TEXT NOT NULL, 
	timed_out BOOLEAN NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (digest)
);
INSERT INTO "failures" VALUES(1,6400674074399215254,'RuntimeError','pool exhausted','tests/test_cache.py:2: in test_pool
    raise RuntimeError("pool exhausted")
E   RuntimeError: pool exhausted','call',0);
INSERT INTO "failures" VALUES(2,-5221216088684474141,'AssertionError','assert 1 == 2','tests/test_core.py:4: AssertionError','call',0);
INSERT INTO "failures" VALUES(3,-2779375942734238734,'KeyError','stale entry','','call',0);
INSERT INTO "failures" VALUES(4,-3050763619516042166,'OutOfMemoryError','CUDA out of memory. Tried to allocate 2.00 GiB','','call',0);
INSERT INTO "failures" VALUES(5,2555868431697399294,'OSError','[Errno 28] No space left on device','','call',0);
INSERT INTO "failures" VALUES(6,-1214528987800675495,'RuntimeError','CUDA error: an illegal memory access was encountered','','call',0);
INSERT INTO "failures" VALUES(7,4283081995023910738,'ConnectionResetError','the peer went away','tests/test_unsteady.py:9: in test_flaky
    raise ConnectionResetError("the peer went away")
E   ConnectionResetError: the peer went away','call',0);
INSERT INTO "failures" VALUES(8,117551683796273854,'AssertionError','assert (1 + 1) == 3','tests/test_unsteady.py:12: in test_broken
    assert 1 + 1 == 3
E   assert (1 + 1) == 3','call',0);
INSERT INTO "failures" VALUES(9,6718350886123787287,'PerfRegression','throughput regressed by 80.0%: 100 tok/s against a baseline of 500 (limit 485)','throughput regressed by 80.0%: 100 tok/s against a baseline of 500 (limit 485)
if that is intended: reprieve accept tests/test_unsteady.py::test_slow throughput --value=100.0 --pin --platform=CPU --reason WHY','call',0);
INSERT INTO "failures" VALUES(10,5533544568854526086,'AssertionError','assert (1 + 1) == 3','tests/test_core.py:4: in test_adds
    assert 1 + 1 == 3
E   assert (1 + 1) == 3','call',0);
CREATE TABLE heads (
	lane TEXT NOT NULL, 
	commit_sha TEXT NOT NULL, 
	time DOUBLE NOT NULL, 
	PRIMARY KEY (lane, commit_sha, time)
);
INSERT INTO "heads" VALUES('pull/1','6b5704e10f4c62e8629115874dc7f415bc81b08b',1798278344.0);
INSERT INTO "heads" VALUES('pull/2','1631ca490dcb8fd142c72d66e01636ea31b2858f',1798278347.0);
INSERT INTO "heads" VALUES('pull/3','8184bab9051bbe221dcc70e94fd167d3b62ca208',1798278349.0);
INSERT INTO "heads" VALUES('pull/4','f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57',1798278351.0);
INSERT INTO "heads" VALUES('pull/3','8184bab9051bbe221dcc70e94fd167d3b62ca208',1798278352.0);
INSERT INTO "heads" VALUES('pull/3','8184bab9051bbe221dcc70e94fd167d3b62ca208',1798278353.0);
INSERT INTO "heads" VALUES('pull/3','8184bab9051bbe221dcc70e94fd167d3b62ca208',1798278356.0);
INSERT INTO "heads" VALUES('pull/4','f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57',1798278357.0);
INSERT INTO "heads" VALUES('pull/4','f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57',1798278358.0);
INSERT INTO "heads" VALUES('pull/4','f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57',1798278361.0);
INSERT INTO "heads" VALUES('pull/4','f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57',1798278362.0);
INSERT INTO "heads" VALUES('pull/2','1631ca490dcb8fd142c72d66e01636ea31b2858f',1798278363.0);
INSERT INTO "heads" VALUES('pull/2','1631ca490dcb8fd142c72d66e01636ea31b2858f',1798278364.0);
INSERT INTO "heads" VALUES('pull/2','1631ca490dcb8fd142c72d66e01636ea31b2858f',1798278365.0);
INSERT INTO "heads" VALUES('pull/2','1631ca490dcb8fd142c72d66e01636ea31b2858f',1798278366.0);
CREATE TABLE lanes (
	name TEXT NOT NULL, 
	wanted INTEGER NOT NULL, 
	done INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	not_before DOUBLE NOT NULL, 
	worker TEXT, 
	lease DOUBLE, 
	memory TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "lanes" VALUES('installed',0,0,0,0.0,NULL,NULL,'{"time": 1798278340}');
INSERT INTO "lanes" VALUES('branch/main',7,7,0,1.79827834342529773717e+09,NULL,1.79827840336396169661e+09,'{}');
INSERT INTO "lanes" VALUES('branch/master',1,1,0,1.79827834116477155686e+09,NULL,1.79827840093733191495e+09,'{}');
INSERT INTO "lanes" VALUES('sweep/main/',3,3,0,1.79827834508296227457e+09,NULL,1.79827840508047866827e+09,'{}');
INSERT INTO "lanes" VALUES('pull/1',4,4,0,1.79827834669960713379e+09,NULL,1.79827840651051974298e+09,'{"head": "6b5704e10f4c62e8629115874dc7f415bc81b08b", "last_before_head": 0, "since": 1798278344.0, "last_comment": 0, "review": "442533ca53c18e54ac2f86228e0f7518", "status": ["6b5704e10f4c62e8629115874dc7f415bc81b08b", "reprieve", "pending", "Comment /bot run to test this commit", "https://git.example.com/tester/project/pulls/1"], "updated": 1798278344.0}');
INSERT INTO "lanes" VALUES('pull/2',9,9,0,1.79827836654210567474e+09,NULL,1.7982784263536844253e+09,'{"head": "1631ca490dcb8fd142c72d66e01636ea31b2858f", "last_before_head": 0, "since": 1798278347.0, "last_comment": 28, "review": "68e90bc24bf5cebda3d2f9d9a1919e3e", "status": ["1631ca490dcb8fd142c72d66e01636ea31b2858f", "reprieve", "success", "It frees no test, and the check passed", "https://git.example.com/tester/project/pulls/2"], "updated": 1798278366.0}');
INSERT INTO "lanes" VALUES('pull/3',12,12,0,1.79827835753671860701e+09,NULL,1.79827841665506577492e+09,'{"head": "8184bab9051bbe221dcc70e94fd167d3b62ca208", "last_before_head": 0, "since": 1798278349.0, "last_comment": 12, "review": "6a20e5dc025f7047ec193f249f07d879", "status": ["8184bab9051bbe221dcc70e94fd167d3b62ca208", "reprieve", "success", "Pipeline 2 reused by dev, with unwaived tests that never ran", "https://git.example.com/tester/project/pulls/3"], "updated": 1798278356.0}');
INSERT INTO "lanes" VALUES('pull/4',8,8,0,1.79827836313464808461e+09,NULL,1.79827842299812316892e+09,'{"head": "f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57", "last_before_head": 0, "since": 1798278351.0, "last_comment": 19, "review": "16c7e582fc8fbaafc47cd0546fab74f6", "status": ["f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57", "reprieve", "pending", "Pipeline 4 was aborted", "https://reprieve.example.com/pipelines/4"], "updated": 1798278362.0}');
CREATE TABLE measurements (
	metric INTEGER NOT NULL, 
	report INTEGER NOT NULL, 
	value DOUBLE, 
	unit TEXT NOT NULL, 
	better TEXT NOT NULL, 
	gate BOOLEAN NOT NULL, 
	problem TEXT, 
	PRIMARY KEY (metric, report)
)
 WITHOUT ROWID

;
INSERT INTO "measurements" VALUES(1,1,701.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,2,702.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,3,700.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,4,701.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,5,702.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,6,700.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,7,801.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,8,802.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,9,800.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,10,801.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,11,802.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,12,800.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,18,800.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,21,800.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,28,800.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(1,29,800.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(2,18,12.5,'ms','lower',0,NULL);
INSERT INTO "measurements" VALUES(2,21,12.5,'ms','lower',0,NULL);
INSERT INTO "measurements" VALUES(2,28,12.5,'ms','lower',0,NULL);
INSERT INTO "measurements" VALUES(2,29,12.5,'ms','lower',0,NULL);
INSERT INTO "measurements" VALUES(3,18,100.0,'tok/s','higher',1,NULL);
INSERT INTO "measurements" VALUES(3,30,100.0,'tok/s','higher',1,NULL);
CREATE TABLE metrics (
	id INTEGER NOT NULL, 
	test TEXT NOT NULL, 
	name TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "metrics" VALUES(1,'tests/test_core.py::test_speed','throughput');
INSERT INTO "metrics" VALUES(2,'tests/test_core.py::test_speed','latency');
INSERT INTO "metrics" VALUES(3,'tests/test_unsteady.py::test_slow','throughput');
CREATE TABLE pipelines (
	id INTEGER NOT NULL, 
	time DOUBLE NOT NULL, 
	commit_sha TEXT, 
	branch TEXT, 
	tree TEXT, 
	flags TEXT NOT NULL, 
	last_report INTEGER NOT NULL, 
	run INTEGER, 
	verdict TEXT, 
	is_complete BOOLEAN NOT NULL, 
	detail TEXT, 
	is_dirty BOOLEAN DEFAULT 0 NOT NULL, 
	last_run INTEGER, 
	PRIMARY KEY (id)
);
INSERT INTO "pipelines" VALUES(1,1.79827834176791477201e+09,'8430cae80ebac078ed17d3ee9ac9b656a645ebde','main','0d348a2814bb94d43ba824cea6e5fbdf','--reuse-test=1',18,18,'passed',1,'{"planned": ["CPU-PyTorch-1", "CPU-Generic-1", "CPU-Generic-2", "CPU-Build_Docs", "A10-CPP-1", "CPU-Wide-1", "CPU-Post-Merge-1"], "summary": "6 stages passed, 1 stage in maintenance; 1 metric not judged, for want of history; skipped for maintenance, and so untested: A10-CPP-1", "notes": ["tests/test_core.py::test_speed on CPU: throughput is not judged: too little history; the main branch has 1 value on this platform, and a baseline needs 5"], "builds": {"build wheel": {"state": "passed", "remarks": [], "log": "/srv/ci/work/checkouts/branch-main/.reprieve/pipelines/1/.build-1/output.log"}}, "causes": []}',0,17);
INSERT INTO "pipelines" VALUES(2,1.79827835442901945114e+09,'8184bab9051bbe221dcc70e94fd167d3b62ca208','pull/3','3a17b7e3e4023e3ba0b699df03a69eb2','',25,20,'passed',1,'{"planned": ["CPU-PyTorch-1", "CPU-Generic-1", "CPU-Generic-2", "CPU-Build_Docs", "A10-CPP-1"], "summary": "4 stages passed, 1 stage in maintenance; 1 metric not judged, for want of history; skipped for maintenance, and so untested: A10-CPP-1", "notes": ["tests/test_core.py::test_speed on CPU: throughput is not judged: too little history; the main branch has 2 values on this platform, and a baseline needs 5"], "builds": {"build wheel": {"state": "passed", "remarks": [], "log": "/srv/ci/work/checkouts/pull-3/.reprieve/pipelines/2/.build-1/output.log"}}, "causes": []}',0,19);
INSERT INTO "pipelines" VALUES(3,1.79827835938847589497e+09,'f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57','pull/4','031ddaf276ecca3b05db2b4b2b5d27a6','--stage-list=CPU-PyTorch-1 --disable-fail-fast --high-priority',28,21,'failed',0,'{"planned": ["CPU-PyTorch-1"], "summary": "1 stage failed; 1 metric not judged, for want of history", "notes": ["--high-priority has no effect without Slurm and the setting slurm.high-priority", "tests/test_core.py::test_speed on CPU: throughput is not judged: too little history; the main branch has 2 values on this platform, and a baseline needs 5"], "builds": {"build wheel": {"state": "passed", "remarks": [], "log": "/srv/ci/work/checkouts/pull-4/.reprieve/pipelines/3/.build-1/output.log"}}, "causes": [{"kind": "assertion", "summary": "AssertionError: assert (1 + 1) == 3", "status": "new", "count": 1, "tests": ["tests/test_core.py::test_adds"], "collateral": [], "platforms": ["CPU"], "last_good": "8430cae80ebac078ed17d3ee9ac9b656a645ebde", "first_bad": "f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57", "command": "pytest --tb=short --no-waives tests/test_core.py::test_adds", "text": "tests/test_core.py:4: in test_adds\n    assert 1 + 1 == 3\nE   assert (1 + 1) == 3", "proposed": ["tests/test_core.py::test_adds SKIP (BUG) # owner=@ana since=2026-12-26 match=\"AssertionError: assert\""], "statuses": {}}]}',0,20);
INSERT INTO "pipelines" VALUES(4,1.7982783621402573586e+09,'f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57',NULL,NULL,'',0,NULL,NULL,0,NULL,0,NULL);
INSERT INTO "pipelines" VALUES(5,1.79827836895481061934e+09,'8430cae80ebac078ed17d3ee9ac9b656a645ebde','main','0d348a2814bb94d43ba824cea6e5fbdf','--stage-list=CPU-OnDemand-1 --debug',18,22,'failed',0,'{"planned": ["CPU-OnDemand-1"], "summary": "1 stage failed; 1 test passed only on a retry; 1 metric missed the gate, as a warning", "notes": ["tests/test_unsteady.py::test_slow on CPU: throughput regressed by 80.0%: 100 tok/s against a baseline of 500 (limit 485); only a warning, as it is already merged"], "builds": {"build wheel": {"state": "passed", "remarks": [], "log": "/srv/ci/project/.reprieve/pipelines/5/.build-1/output.log"}}, "causes": [{"kind": "assertion", "summary": "AssertionError: assert (1 + 1) == 3", "status": "failing_on_main", "count": 1, "tests": ["tests/test_unsteady.py::test_broken"], "collateral": [], "platforms": ["CPU"], "last_good": null, "first_bad": "8430cae80ebac078ed17d3ee9ac9b656a645ebde", "command": "pytest --tb=short --no-waives tests/test_unsteady.py::test_broken", "text": "tests/test_unsteady.py:12: in test_broken\n    assert 1 + 1 == 3\nE   assert (1 + 1) == 3", "proposed": ["tests/test_unsteady.py::test_broken SKIP (BUG) # owner=@ana since=2026-12-26 match=\"AssertionError: assert\""], "statuses": {}}, {"kind": "regression", "summary": "PerfRegression: throughput regressed by 80.0%: 100 tok/s against a baseline of 500 (limit 485)", "status": "failing_on_main", "count": 1, "tests": ["tests/test_unsteady.py::test_slow"], "collateral": [], "platforms": ["CPU"], "last_good": null, "first_bad": "8430cae80ebac078ed17d3ee9ac9b656a645ebde", "command": "pytest --tb=short --no-waives tests/test_unsteady.py::test_slow", "text": "throughput regressed by 80.0%: 100 tok/s against a baseline of 500 (limit 485)\nif that is intended: reprieve accept tests/test_unsteady.py::test_slow throughput --value=100.0 --pin --platform=CPU --reason WHY", "proposed": ["tests/test_unsteady.py::test_slow SKIP (BUG) # owner=@ana since=2026-12-26 match=\"PerfRegression: throughput regressed\""], "statuses": {}}]}',0,21);
INSERT INTO "pipelines" VALUES(6,1.79827837310128450399e+09,'8430cae80ebac078ed17d3ee9ac9b656a645ebde','main','0d348a2814bb94d43ba824cea6e5fbdf','',18,NULL,'passed',1,'{"planned": ["CPU-PyTorch-1", "CPU-Generic-1", "CPU-Generic-2", "CPU-Build_Docs", "A10-CPP-1"], "summary": "4 stages reused, 1 stage in maintenance; skipped for maintenance, and so untested: A10-CPP-1", "notes": [], "builds": {"build wheel": {"state": "reused", "remarks": [], "log": null}}, "causes": []}',0,22);
INSERT INTO "pipelines" VALUES(7,1.79827837332660102841e+09,'2337bb6dbefda6e741cb36cd9f4f87bab0b3ed44','frees','0d348a2814bb94d43ba824cea6e5fbdf','',18,23,'passed',1,'{"planned": ["CPU-Generic-1"], "summary": "1 stage passed", "notes": [], "builds": {"build wheel": {"state": "reused", "remarks": [], "log": null}}, "causes": []}',0,22);
CREATE TABLE releases (
	id INTEGER NOT NULL, 
	test TEXT NOT NULL, 
	platform TEXT NOT NULL, 
	time DOUBLE NOT NULL, 
	commit_sha TEXT, 
	route TEXT NOT NULL, 
	line TEXT NOT NULL, 
	ways TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "releases" VALUES(1,'tests/test_cache.py::test_released','CPU',1.79827833497483301162e+09,'74d286a598269b7edb82ec55cf693e651474a480','proven','tests/test_cache.py::test_released SKIP (BUG-3) # since=2025-01-01 match="stale entry"','');
INSERT INTO "releases" VALUES(2,'tests/test_cache.py::test_mended','CPU',1.79827834501790237431e+09,'8430cae80ebac078ed17d3ee9ac9b656a645ebde','proven','tests/test_cache.py::test_mended SKIP (BUG-2) # since=2025-01-01 until=2999-01-01','');
INSERT INTO "releases" VALUES(3,'tests/test_cache.py::test_partly','CPU',1.79827834501806068422e+09,'8430cae80ebac078ed17d3ee9ac9b656a645ebde','proven','tests/test_cache.py::test_partly SKIP (BUG-4) # since=2025-01-01','OutOfMemoryError: CUDA out of memory');
CREATE TABLE reports (
	id INTEGER NOT NULL, 
	identity TEXT NOT NULL, 
	source TEXT NOT NULL, 
	is_trial BOOLEAN NOT NULL, 
	time DOUBLE NOT NULL, 
	commit_sha TEXT, 
	is_dirty BOOLEAN NOT NULL, 
	code TEXT, 
	branch TEXT, 
	stage TEXT, 
	platform TEXT NOT NULL, 
	platforms TEXT NOT NULL, 
	host TEXT, 
	hash_seed BIGINT, 
	problem TEXT, 
	is_pruned BOOLEAN NOT NULL, 
	passed INTEGER NOT NULL, 
	failed INTEGER NOT NULL, 
	skipped INTEGER NOT NULL, 
	flaky INTEGER NOT NULL, 
	only_measures BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (identity)
);
INSERT INTO "reports" VALUES(1,'e4762033e42c0246232f6750adb3cc8e6e99ecb36ac61e1d0292e1dd4463e2a9','r.xml',0,1735693200.0,'c1',0,NULL,'main',NULL,'H100','H100','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(2,'be646900e8b354fe526abcea428bb8393be96fc1b283c9eb101522e72efe1bf0','r.xml',0,1735696800.0,'c2',0,NULL,'main',NULL,'H100','H100','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(3,'075991f79dcdf1984b28fcd07e17fc0778dde81a3e8d01749e8ef68d2cdd643b','r.xml',0,1735700400.0,'c3',0,NULL,'main',NULL,'H100','H100','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(4,'6d42dd21856dadc1751aa2e193747ea0e76798d11ed33d0094e00fe9bba737e9','r.xml',0,1735704000.0,'c4',0,NULL,'main',NULL,'H100','H100','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(5,'0004efa80ca430bfc612295a37377ac4a8046cad2d4ac24bb4565bd2c3b22b38','r.xml',0,1735707600.0,'c5',0,NULL,'main',NULL,'H100','H100','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(6,'2f2abe21758189b30d9d126cc58fada8324525809efe6f0393b8b59ceeb04dab','r.xml',0,1735711200.0,'c6',0,NULL,'main',NULL,'H100','H100','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(7,'ff48ac43b2ce06fc6141d23f8b91572847a656a8e1c60d25f4eeeda1234d66fb','r.xml',0,1735714800.0,'c7',0,NULL,'main',NULL,'H100','H100','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(8,'b7d76cb90d097e222dac9aa5611a4c03ade862d5b7f5a234280bd8235c57693d','r.xml',0,1735718400.0,'c8',0,NULL,'main',NULL,'H100','H100','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(9,'5d4e7fd60096f4308de66a75fca1f5506e425bc679017a4141371e22c773b792','r.xml',0,1735722000.0,'c9',0,NULL,'main',NULL,'H100','H100','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(10,'fee5568e7e67ef841f8f7ebd420244dcd5447e71877a434ecfc23ab41317d351','r.xml',0,1735725600.0,'c10',0,NULL,'main',NULL,'H100','H100','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(11,'5d600e50d0fdc7a11b0b850aa61ec28fae5fefab09133548ff11978da15640ac','r.xml',0,1735729200.0,'c11',0,NULL,'main',NULL,'H100','H100','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(12,'684d4ca896dcbc467adecb7b69741ab42f957461b2eb8ba1899c8328af8045b2','r.xml',0,1735732800.0,'c12',0,NULL,'main',NULL,'H100','H100','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(13,'30d728eab9060a0ece39200af25e0899c06777b6156a5c4030d2702f9652d7dd','trial',1,1.79827833469011282921e+09,'74d286a598269b7edb82ec55cf693e651474a480',0,'740b97eec5fa175cdb2aee2bf96e9dac','main',NULL,'CPU','CPU amd64 linux x86_64',NULL,577090038,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(14,'e96375ee28c3d1921c61e020db2be8e191d35b66a198e5ae4c333e8fc21fe9a7','trial',1,1.79827833494080376627e+09,'74d286a598269b7edb82ec55cf693e651474a480',0,'740b97eec5fa175cdb2aee2bf96e9dac','main',NULL,'CPU','CPU amd64 linux x86_64',NULL,2444712011,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(15,'ec88347de641e332c03c93f0782732b4d6f9c1313549928bd86d4e7427cde7ed','trial',1,1.79827833555292868616e+09,'8430cae80ebac078ed17d3ee9ac9b656a645ebde',0,'0d348a2814bb94d43ba824cea6e5fbdf','main',NULL,'CPU','CPU amd64 linux x86_64',NULL,577090038,NULL,0,0,1,0,0,0);
INSERT INTO "reports" VALUES(16,'8f1e2e16d5d21887cb33ff2baf8fa357388314fde0f97bdae8540c6be87d9f3f','green.xml',0,1.79827833559139513971e+09,'74d286a598269b7edb82ec55cf693e651474a480',0,NULL,'main','H100-1','H100','H100 H100-1','node-1',NULL,NULL,0,3,0,0,0,0);
INSERT INTO "reports" VALUES(17,'2de49a8301733a48522559d00d505bc30127c5d38594ed54c6da5889618ffc80','results.xml',0,1.79827833560951304433e+09,'8430cae80ebac078ed17d3ee9ac9b656a645ebde',0,NULL,'main','H100-1','H100','H100 H100-1','node-1',NULL,NULL,0,0,6,0,0,0);
INSERT INTO "reports" VALUES(18,'e5d2ac6ed03515d0043a7e64b743c810846dae5bbcf5f94814d49578c2574026','run.jsonl',0,1798278335.932,'8430cae80ebac078ed17d3ee9ac9b656a645ebde',0,NULL,'main',NULL,'CPU','CPU amd64 linux x86_64','node-1',NULL,NULL,0,2,2,3,1,0);
INSERT INTO "reports" VALUES(19,'c2ce8c34b945467206d94f2de1266361aedac5d667ca77c51331aee02ff7fe4f','CPU-Generic-1',0,1798278342.375,'8430cae80ebac078ed17d3ee9ac9b656a645ebde',0,'0d348a2814bb94d43ba824cea6e5fbdf','main','CPU-Generic-1','CPU','CPU CPU-Generic-1 amd64 linux x86_64','node-1',NULL,NULL,0,0,0,4,0,0);
INSERT INTO "reports" VALUES(20,'ce3245361966b8227ec7ca53923c80ed4ef4f3e28186e6122282ca1ae6da1a06','CPU-Generic-2',0,1798278342.817,'8430cae80ebac078ed17d3ee9ac9b656a645ebde',0,'0d348a2814bb94d43ba824cea6e5fbdf','main','CPU-Generic-2','CPU','CPU CPU-Generic-2 amd64 linux x86_64','node-1',NULL,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(21,'4c275e6d5fe43ade39b7b75b64939376529c511909a3e5bcb7e9c460c00e8587','CPU-PyTorch-1',0,1798278342.844,'8430cae80ebac078ed17d3ee9ac9b656a645ebde',0,'0d348a2814bb94d43ba824cea6e5fbdf','main','CPU-PyTorch-1','CPU','CPU CPU-PyTorch-1 amd64 linux x86_64','node-1',NULL,NULL,0,3,0,0,0,0);
INSERT INTO "reports" VALUES(22,'31993d1c61dc4dfd803e99046516fc230678f00099e4e485e202a136f6afd387','trial',1,1.79827834347893500323e+09,'8430cae80ebac078ed17d3ee9ac9b656a645ebde',0,'0d348a2814bb94d43ba824cea6e5fbdf','main',NULL,'CPU','CPU amd64 linux x86_64',NULL,1615852264,NULL,0,0,1,0,0,0);
INSERT INTO "reports" VALUES(23,'49c6127a1ecf92b833b4eeef6271428b9875f4cdfdb1d72159628118ef2ab6e0','trial',1,1.7982783437249903679e+09,'8430cae80ebac078ed17d3ee9ac9b656a645ebde',0,'0d348a2814bb94d43ba824cea6e5fbdf','main',NULL,'CPU','CPU amd64 linux x86_64',NULL,3728389893,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(24,'c5b912ea6a7196ed0c45396d7375361bf9e87b67e23f9ded86fd796ce62c8dc6','trial',1,1.79827834395393562315e+09,'8430cae80ebac078ed17d3ee9ac9b656a645ebde',0,'0d348a2814bb94d43ba824cea6e5fbdf','main',NULL,'CPU','CPU amd64 linux x86_64',NULL,1577919252,NULL,0,1,0,0,0,0);
INSERT INTO "reports" VALUES(25,'e53c4c1d39ad242d51d8807372423400b50c07650c5a7e2e90efc2200a4a9f4e','trial',1,1.79827834418172144894e+09,'8430cae80ebac078ed17d3ee9ac9b656a645ebde',0,'0d348a2814bb94d43ba824cea6e5fbdf','main',NULL,'CPU','CPU amd64 linux x86_64',NULL,558608630,NULL,0,2,0,0,0,0);
INSERT INTO "reports" VALUES(26,'c9f97b78323b7724a0b974b3e600cf186da8f69aba09d071d85c3c0d01ebd31d','CPU-Generic-1',0,1798278354.983,'8184bab9051bbe221dcc70e94fd167d3b62ca208',0,'3a17b7e3e4023e3ba0b699df03a69eb2','pull/3','CPU-Generic-1','CPU','CPU CPU-Generic-1 amd64 linux x86_64','node-1',NULL,NULL,0,1,0,1,0,0);
INSERT INTO "reports" VALUES(27,'31681d64d90482230a3d043b456593c59572de7ce5478efa6a49ceb9b43ea310','CPU-Generic-2',0,1798278355.628,'8184bab9051bbe221dcc70e94fd167d3b62ca208',0,'3a17b7e3e4023e3ba0b699df03a69eb2','pull/3','CPU-Generic-2','CPU','CPU CPU-Generic-2 amd64 linux x86_64','node-1',NULL,NULL,0,1,0,2,0,0);
INSERT INTO "reports" VALUES(28,'de70a70786756399d827de3592a15b4d17ad8e9e3aa80bee04b6e5ad73f6d146','CPU-PyTorch-1',0,1798278355.618,'8184bab9051bbe221dcc70e94fd167d3b62ca208',0,'3a17b7e3e4023e3ba0b699df03a69eb2','pull/3','CPU-PyTorch-1','CPU','CPU CPU-PyTorch-1 amd64 linux x86_64','node-1',NULL,NULL,0,3,0,0,0,0);
INSERT INTO "reports" VALUES(29,'1d436d4f3ab70bc3618e76b02a3039ce2f92a0dce31713db9d67de7272325f9f','CPU-PyTorch-1',0,1798278360.634,'f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57',0,'031ddaf276ecca3b05db2b4b2b5d27a6','pull/4','CPU-PyTorch-1','CPU','CPU CPU-PyTorch-1 amd64 linux x86_64','node-1',NULL,NULL,0,2,1,0,0,0);
INSERT INTO "reports" VALUES(30,'fd72e06e97c2d842e94be6bf9b2cf520ad16f6485cfd40616d7673463f0f10a0','CPU-OnDemand-1',0,1798278371.955,'8430cae80ebac078ed17d3ee9ac9b656a645ebde',0,'0d348a2814bb94d43ba824cea6e5fbdf','main','CPU-OnDemand-1','CPU','CPU CPU-OnDemand-1 amd64 linux x86_64','node-1',NULL,NULL,0,1,2,0,1,0);
INSERT INTO "reports" VALUES(31,'d4a757041b46e39db833a4b0549767c9fb9d84fefa7178a11ff497c12e1399a5','CPU-Generic-1',0,1798278373.679,'2337bb6dbefda6e741cb36cd9f4f87bab0b3ed44',0,'0d348a2814bb94d43ba824cea6e5fbdf','frees','CPU-Generic-1','CPU','CPU CPU-Generic-1 amd64 linux x86_64','node-1',NULL,NULL,0,1,0,0,0,0);
CREATE TABLE reprieve_version (version_num VARCHAR(32) PRIMARY KEY);
INSERT INTO "reprieve_version" VALUES('0005');
CREATE TABLE requests (
	id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	verb TEXT NOT NULL, 
	phase TEXT NOT NULL, 
	time DOUBLE NOT NULL, 
	comment BIGINT, 
	author TEXT, 
	text TEXT NOT NULL, 
	commit_sha TEXT, 
	base TEXT, 
	is_urgent BOOLEAN NOT NULL, 
	pipeline INTEGER, 
	tries INTEGER NOT NULL, 
	worker TEXT, 
	lease DOUBLE, 
	detail TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	published INTEGER NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE ("key")
);
INSERT INTO "requests" VALUES(1,'post-merge/main/8430cae80ebac078ed17d3ee9ac9b656a645ebde','branch/main','post-merge','ended',1.79827834109482836725e+09,NULL,NULL,'','8430cae80ebac078ed17d3ee9ac9b656a645ebde','main',0,1,1,NULL,1.79827840114326477048e+09,'{"build_number": 1, "progress": ["passed CPU-Post-Merge-1", "passed CPU-Build_Docs", "passed CPU-Generic-2: 1 passed", "passed CPU-Generic-1: 4 skipped", "maintenance A10-CPP-1"], "verdict": "passed", "summary": "Pipeline 1 passed: 6 stages passed, 1 stage in maintenance; 1 metric not judged, for want of history; skipped for maintenance, and so untested: A10-CPP-1.", "complete": true, "is_full_pass": true, "cancels_a_pass": false, "headline": "6 stages passed, 1 stage in maintenance; 1 metric not judged, for want of history; skipped for maintenance, and so untested: A10-CPP-1.", "next_step": "nothing; the required status is green.", "report": "- `A10-CPP-1 maintenance: a broken fan`\n- `tests/test_core.py::test_speed on CPU: throughput is not judged: too little history; the main branch has 1 value on this platform, and a baseline needs 5`\n\n### Stages\n\n| Stage | State | Passed | Failed | Flaky | Skipped | Reused |\n| --- | --- | --- | --- | --- | --- | --- |\n| `A10-CPP-1` | maintenance | 0 | 0 | 0 | 0 | 0 |\n| `CPU-PyTorch-1` | passed | 3 | 0 | 0 | 0 | 0 |\n| `CPU-Generic-1` | passed | 0 | 0 | 0 | 4 | 0 |\n| `CPU-Generic-2` | passed | 1 | 0 | 0 | 0 | 0 |\n| `CPU-Build_Docs` | passed | 0 | 0 | 0 | 0 | 0 |\n| `CPU-Wide-1` | passed | 0 | 0 | 0 | 0 | 0 |\n| `CPU-Post-Merge-1` | passed | 0 | 0 | 0 | 0 | 0 |\n\nIts JUnit reports are in `logs/post-merge-1` of the server''s work folder."}',6,6);
INSERT INTO "requests" VALUES(2,'sweep/main//0','sweep/main/','sweep','ended',1.79827834110126948356e+09,NULL,NULL,'',NULL,'main',0,NULL,1,NULL,1.7982784017348041535e+09,'{"platform": "", "pull_request": "opened https://git.example.com/tester/project/pulls/1", "warnings": []}',3,0);
INSERT INTO "requests" VALUES(3,'review/1/442533ca53c18e54ac2f86228e0f7518/1','pull/1','review','ended',1798278344.0,NULL,NULL,'','6b5704e10f4c62e8629115874dc7f415bc81b08b','main',0,NULL,1,NULL,1.79827840562096261979e+09,'{"title": "[None][test] Unwaive 3 cases for main on CPU", "body": "## Waiver sweep\n\n5 waivers on CPU, 5 runs: 1 release, 1 narrow, 0 changed, 1 dead, 2 keep; 1 line for other platforms. At `8430cae80e`.\n\n### Released\n\n- `tests/test_cache.py::test_mended` (`BUG-2`)\n  - `proven: 2 clean runs in a row rule out a failure rate of 80% (on CPU)`\n\n### Narrowed\n\n- `tests/test_cache.py::test_partly` (`BUG-4`)\n  - `proven: 2 clean runs in a row rule out a failure rate of 80% (on CPU); no proof yet on H100, and unknown platforms lose it`\n\n### Gone\n\n- `tests/test_cache.py::test_gone` (`BUG-6`)\n  - `test_cache.py has no function test_gone; is it now tests/test_cache.py::test_mended?`\n\n<details><summary>Kept: 2</summary>\n\n- `tests/test_cache.py::test_no_hardware` (`no such hardware`)\n  - `it is marked permanent`\n- `tests/test_cache.py::test_pool` (`BUG-1`)\n  - `it still fails: RuntimeError: pool exhausted`\n  - `it needs 2 clean runs`\n  - `BUG-1 is a duplicate of BUG-7 (closed); --relink moves the line there`\n  - `BUG-7 is closed, and yet the test fails`\n\n</details>\n\n### The edit\n\n```diff\n- tests/test_cache.py::test_gone SKIP (BUG-6) # since=2025-01-01\n- tests/test_cache.py::test_mended SKIP (BUG-2) # since=2025-01-01 until=2999-01-01\n- tests/test_cache.py::test_partly SKIP (BUG-4) # since=2025-01-01\n+ full:H100/tests/test_cache.py::test_partly SKIP (BUG-4) # since=2025-01-01\n```\n\n*Proven* means that a test which still fails 80% of the time gets this far in at most 40% of cases, however often it is tried.\n\nComment `/bot run` to run the freed tests wherever they run, if this repository has the bot.", "labels": [], "report": "## Waiver review\n\nWaivers: 2 removed, 1 narrowed. No problems.\n\n### Removed\n\n```diff\n- tests/test_cache.py::test_gone SKIP (BUG-6) # since=2025-01-01\n- tests/test_cache.py::test_mended SKIP (BUG-2) # since=2025-01-01 until=2999-01-01\n```\n\n### Narrowed\n\n```diff\n- tests/test_cache.py::test_partly SKIP (BUG-4) # since=2025-01-01\n+ full:H100/tests/test_cache.py::test_partly SKIP (BUG-4) # since=2025-01-01\n```\n\n### Related changes\n\n- 74d286a598 `Begin` by `Author One` on 2025-01-01: waived tests/test\\_cache.py::test\\_gone\n\n### Suggested reviewers\n\n- `Author One` (1 change)\n\n### Unwaived, and where they must pass\n\n- `tests/test_cache.py::test_mended: CPU-Generic-1`\n- `tests/test_cache.py::test_partly: CPU-Generic-1`\n\n`/bot run` runs them there."}',3,3);
INSERT INTO "requests" VALUES(4,'review/2/68e90bc24bf5cebda3d2f9d9a1919e3e/1','pull/2','review','ended',1798278347.0,NULL,NULL,'','1631ca490dcb8fd142c72d66e01636ea31b2858f','main',0,NULL,1,NULL,1.79827840791070294379e+09,'{"title": "[None][fix] Work on waives", "body": "As it says.", "labels": [], "report": "## Waiver review\n\nWaivers: 1 added. No problems.\n\n### Added\n\n```diff\n+ tests/test_core.py::test_adds SKIP (BUG-8) # since=2025-01-03\n```\n\n### Related changes\n\n- 74d286a598 `Begin` by `Author One` on 2025-01-01: changed tests/test\\_core.py\n\n### Suggested reviewers\n\n- `Author One` (1 change)", "verdict": "passed", "summary": "It frees no test, and the check passed"}',3,3);
INSERT INTO "requests" VALUES(5,'review/3/6a20e5dc025f7047ec193f249f07d879/1','pull/3','review','ended',1798278349.0,NULL,NULL,'','8184bab9051bbe221dcc70e94fd167d3b62ca208','main',0,NULL,1,NULL,1.79827841010417723652e+09,'{"title": "[None][fix] Work on feature", "body": "As it says.", "labels": [], "report": "## Waiver review\n\nWaivers: 1 removed, 1 relinked. No problems.\n\n### Removed\n\n```diff\n- tests/test_cache.py::test_mended SKIP (BUG-2) # since=2025-01-01 until=2999-01-01\n```\n\n### Relinked\n\n```diff\n- tests/test_cache.py::test_partly SKIP (BUG-4) # since=2025-01-01\n+ tests/test_cache.py::test_partly SKIP (BUG-40) # since=2025-01-01\n```\n\n### Related changes\n\n- 74d286a598 `Begin` by `Author One` on 2025-01-01: waived tests/test\\_cache.py::test\\_mended\n\n### Suggested reviewers\n\n- `Author One` (1 change)\n\n### Unwaived, and where they must pass\n\n- `tests/test_cache.py::test_mended: CPU-Generic-1, CPU-Generic-2`\n\n`/bot run` runs them there."}',3,3);
INSERT INTO "requests" VALUES(6,'comment/8','pull/3','skip','ended',1798278352.0,8,'dev','/bot skip --comment "It is urgent"','8184bab9051bbe221dcc70e94fd167d3b62ca208','main',0,NULL,0,NULL,NULL,'{"reply": "**Skipped.** `dev` passed `8184bab905` untested: `It is urgent`\n\n**These tests are unwaived here, and never ran to a pass:**\n\n- `tests/test_cache.py::test_mended (CPU-Generic-1, CPU-Generic-2)`", "status": "Skipped by dev, with unwaived tests that never ran: It is urgent"}',2,2);
INSERT INTO "requests" VALUES(7,'comment/10','pull/3','run','ended',1798278353.0,10,'dev','/bot run','8184bab9051bbe221dcc70e94fd167d3b62ca208','main',0,2,1,NULL,1.7982784157526798248e+09,'{"flags": [], "partial": false, "many_gpus": true, "progress": ["passed CPU-Build_Docs", "passed CPU-Generic-2: 1 passed, 2 skipped", "passed CPU-Generic-1: 1 passed, 1 skipped", "maintenance A10-CPP-1"], "verdict": "passed", "summary": "Pipeline 2 passed: 4 stages passed, 1 stage in maintenance; 1 metric not judged, for want of history; skipped for maintenance, and so untested: A10-CPP-1.", "complete": true, "is_full_pass": true, "cancels_a_pass": false, "headline": "4 stages passed, 1 stage in maintenance; 1 metric not judged, for want of history; skipped for maintenance, and so untested: A10-CPP-1.", "next_step": "nothing; the required status is green.", "report": "- `A10-CPP-1 maintenance: a broken fan`\n- `tests/test_core.py::test_speed on CPU: throughput is not judged: too little history; the main branch has 2 values on this platform, and a baseline needs 5`\n\n### Stages\n\n| Stage | State | Passed | Failed | Flaky | Skipped | Reused |\n| --- | --- | --- | --- | --- | --- | --- |\n| `A10-CPP-1` | maintenance | 0 | 0 | 0 | 0 | 0 |\n| `CPU-PyTorch-1` | passed | 3 | 0 | 0 | 0 | 0 |\n| `CPU-Generic-1` | passed | 1 | 0 | 0 | 1 | 0 |\n| `CPU-Generic-2` | passed | 1 | 0 | 0 | 2 | 0 |\n| `CPU-Build_Docs` | passed | 0 | 0 | 0 | 0 | 0 |\n\nIts JUnit reports are in `logs/run-2` of the server''s work folder."}',7,7);
INSERT INTO "requests" VALUES(8,'comment/12','pull/3','reuse-pipeline','ended',1798278356.0,12,'dev','/bot reuse-pipeline','8184bab9051bbe221dcc70e94fd167d3b62ca208','main',0,NULL,0,NULL,NULL,'{"reply": "**Reused.** `dev` passed `8184bab905` on the strength of pipeline 2, which tested `8184bab905`.\n\nNo file has changed since then.\n\n**These tests are unwaived here, and never ran to a pass:**\n\n- `tests/test_cache.py::test_mended (CPU-Generic-2)`", "status": "Pipeline 2 reused by dev, with unwaived tests that never ran"}',2,2);
INSERT INTO "requests" VALUES(9,'comment/14','pull/4','run','ended',1798278357.0,14,'tester','/bot run --stage-list "CPU-PyTorch-1" --disable-fail-fast --high-priority','f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57','main',1,3,1,NULL,1.79827841846123433113e+09,'{"flags": ["--stage-list=CPU-PyTorch-1", "--disable-fail-fast", "--high-priority"], "partial": true, "many_gpus": true, "verdict": "failed", "summary": "Pipeline 3 failed: 1 stage failed; 1 metric not judged, for want of history.", "complete": false, "is_full_pass": false, "cancels_a_pass": true, "headline": "1 stage failed; 1 metric not judged, for want of history.", "next_step": "mend the new failures, push, and comment `/bot run`.", "report": "- `--high-priority has no effect without Slurm and the setting slurm.high-priority`\n- `tests/test_core.py::test_speed on CPU: throughput is not judged: too little history; the main branch has 2 values on this platform, and a baseline needs 5`\n\n### 1. `assertion: 1 test on CPU, new, began in 8430cae80e..f18b3a51fc`\n\n`AssertionError: assert (1 + 1) == 3`\n\n- `tests/test_core.py::test_adds`\n\n```sh\npytest --tb=short --no-waives tests/test_core.py::test_adds\n```\n\n### Stages\n\n| Stage | State | Passed | Failed | Flaky | Skipped | Reused |\n| --- | --- | --- | --- | --- | --- | --- |\n| `CPU-PyTorch-1` | failed | 2 | 1 | 0 | 0 | 0 |\n\nIts JUnit reports are in `logs/run-3` of the server''s work folder."}',4,4);
INSERT INTO "requests" VALUES(10,'comment/16','pull/4','run','aborted',1798278361.0,16,'tester','/bot run --disable-reuse-test','f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57','main',0,4,1,NULL,1.79827842220208930969e+09,'{"flags": ["--disable-reuse-test"], "partial": false, "many_gpus": true, "aborted": "`tester` sent `/bot kill`", "error": "it was stopped, or ran out of time"}',5,5);
INSERT INTO "requests" VALUES(11,'comment/18','pull/4','kill','ended',1798278362.0,18,'tester','/bot kill','f18b3a51fc3a3b6ff73ac647a2b010e3e183cc57','main',0,NULL,0,NULL,NULL,'{"reply": "Aborted pipeline 4."}',2,2);
INSERT INTO "requests" VALUES(12,'comment/20','pull/2','comment','ended',1798278363.0,20,'guest','/bot help',NULL,NULL,0,NULL,0,NULL,NULL,'{"reply": "A command is the first line of a new comment.\n\n| Command | Does |\n| --- | --- |\n| `/bot run [FLAGS]` | Test the head commit. It aborts this pull request''s earlier pipeline. |\n| `/bot kill` | Abort this pull request''s pipeline. |\n| `/bot skip --comment \"REASON\"` | Pass the head commit untested. |\n| `/bot reuse-pipeline` | Pass the head commit on the strength of an earlier commit''s full pass. |\n\n| Flag of `run` | Does |\n| --- | --- |\n| `--stage-list \"A, B\"` | Only these stages; `*` is a wildcard, and \"\" selects none |\n| `--extra-stage \"A, B\"` | These stages too |\n| `--gpu-type \"A, B\"` | Only the stages of these platforms |\n| `--test-backend \"A, B\"` | Only the stages of these backends, and those that have none |\n| `--post-merge` | The multi-GPU and post-merge stages too |\n| `--add-multi-gpu-test` | The multi-GPU stages too |\n| `--only-multi-gpu-test` | Only the multi-GPU stages |\n| `--disable-multi-gpu-test` | No multi-GPU stage |\n| `--skip-test` | Only the builds, the docs and the package sanity stages |\n| `--disable-cbts` | The usual stages, even if only the waiver file has changed |\n| `--disable-reuse-test` | Run everything again |\n| `--disable-fail-fast` | Let the other stages finish after one has failed |\n| `--detailed-log` | Stream all output, uncaptured |\n| `--debug` | Keep the workspace of the one stage in --stage-list |\n| `--high-priority` | Go to the front of Slurm''s queue |\n| `--reuse-test [N]` | Reuse what has passed on this tree (the default), or only from pipeline N |\n| `--commit SHA` | Act only if this is the head commit; for any command |"}',2,2);
INSERT INTO "requests" VALUES(13,'comment/22','pull/2','comment','refused',1798278364.0,22,'guest','/bot run',NULL,NULL,0,NULL,0,NULL,NULL,'{"reply": "That takes write access, or a place in `bot.allow` on the target branch. Ask a maintainer to send the command."}',2,2);
INSERT INTO "requests" VALUES(14,'comment/24','pull/2','comment','refused',1798278364.0,24,'guest','/bot rnu',NULL,NULL,0,NULL,0,NULL,NULL,'{"reply": "`unknown command ''rnu''; did you mean run?`\n\n`/bot help` lists the commands."}',2,2);
INSERT INTO "requests" VALUES(15,'comment/26','pull/2','comment','refused',1798278365.0,26,'guest','/bot kill',NULL,NULL,0,NULL,0,NULL,NULL,'{"reply": "That takes write access, or a place in `bot.allow` on the target branch. Ask a maintainer to send the command."}',2,2);
INSERT INTO "requests" VALUES(16,'comment/28','pull/2','comment','flooded',1798278366.0,28,'guest','/bot kill',NULL,NULL,0,NULL,0,NULL,NULL,'{}',1,1);
CREATE TABLE results (
	test INTEGER NOT NULL, 
	report INTEGER NOT NULL, 
	outcome SMALLINT NOT NULL, 
	attempts INTEGER NOT NULL, 
	seconds DOUBLE, 
	failure BIGINT, 
	is_collateral BOOLEAN NOT NULL, 
	xfail SMALLINT, 
	PRIMARY KEY (test, report)
)
 WITHOUT ROWID

;
INSERT INTO "results" VALUES(1,1,0,1,NULL,NULL,0,NULL);
INSERT INTO "results" VALUES(1,2,0,1,NULL,NULL,0,NULL);
INSERT INTO "results" VALUES(1,3,0,1,NULL,NULL,0,NULL);
INSERT INTO "results" VALUES(1,4,0,1,NULL,NULL,0,NULL);
INSERT INTO "results" VALUES(1,5,0,1,NULL,NULL,0,NULL);
INSERT INTO "results" VALUES(1,6,0,1,NULL,NULL,0,NULL);
INSERT INTO "results" VALUES(1,7,0,1,NULL,NULL,0,NULL);
INSERT INTO "results" VALUES(1,8,0,1,NULL,NULL,0,NULL);
INSERT INTO "results" VALUES(1,9,0,1,NULL,NULL,0,NULL);
INSERT INTO "results" VALUES(1,10,0,1,NULL,NULL,0,NULL);
INSERT INTO "results" VALUES(1,11,0,1,NULL,NULL,0,NULL);
INSERT INTO "results" VALUES(1,12,0,1,NULL,NULL,0,NULL);
INSERT INTO "results" VALUES(1,17,1,1,0.1,-1214528987800675495,1,NULL);
INSERT INTO "results" VALUES(1,18,0,1,0.00289,NULL,0,NULL);
INSERT INTO "results" VALUES(1,21,0,1,0.011178,NULL,0,NULL);
INSERT INTO "results" VALUES(1,28,0,1,0.003454,NULL,0,NULL);
INSERT INTO "results" VALUES(1,29,0,1,0.00359,NULL,0,NULL);
INSERT INTO "results" VALUES(2,13,0,1,0.000656,NULL,0,0);
INSERT INTO "results" VALUES(2,14,0,1,0.000378,NULL,0,0);
INSERT INTO "results" VALUES(2,16,0,1,0.1,NULL,0,NULL);
INSERT INTO "results" VALUES(2,17,1,1,0.1,-2779375942734238734,0,NULL);
INSERT INTO "results" VALUES(2,20,0,1,0.00042,NULL,0,NULL);
INSERT INTO "results" VALUES(2,27,0,1,0.000329,NULL,0,NULL);
INSERT INTO "results" VALUES(3,15,1,1,0.000538,6400674074399215254,0,NULL);
INSERT INTO "results" VALUES(3,18,2,1,0.000557,6400674074399215254,0,1);
INSERT INTO "results" VALUES(3,19,2,1,0.000486,6400674074399215254,0,1);
INSERT INTO "results" VALUES(3,22,1,1,0.000401,6400674074399215254,0,NULL);
INSERT INTO "results" VALUES(3,26,2,1,0.000748,6400674074399215254,0,1);
INSERT INTO "results" VALUES(4,16,0,1,0.1,NULL,0,NULL);
INSERT INTO "results" VALUES(4,17,1,1,0.1,-5221216088684474141,0,NULL);
INSERT INTO "results" VALUES(4,21,0,1,0.000377,NULL,0,NULL);
INSERT INTO "results" VALUES(4,28,0,1,0.000508,NULL,0,NULL);
INSERT INTO "results" VALUES(4,29,1,2,0.002064,5533544568854526086,0,NULL);
INSERT INTO "results" VALUES(5,16,0,1,0.1,NULL,0,NULL);
INSERT INTO "results" VALUES(5,17,1,1,0.1,-1214528987800675495,0,NULL);
INSERT INTO "results" VALUES(5,21,0,1,0.000413,NULL,0,NULL);
INSERT INTO "results" VALUES(5,28,0,1,0.000545,NULL,0,NULL);
INSERT INTO "results" VALUES(5,29,0,1,0.000674,NULL,0,NULL);
INSERT INTO "results" VALUES(6,17,1,1,0.1,-3050763619516042166,0,NULL);
INSERT INTO "results" VALUES(6,19,2,1,0.000161,NULL,0,NULL);
INSERT INTO "results" VALUES(6,24,0,1,0.00031,NULL,0,0);
INSERT INTO "results" VALUES(6,25,0,1,0.000152,NULL,0,0);
INSERT INTO "results" VALUES(6,27,2,1,0.000524,NULL,0,NULL);
INSERT INTO "results" VALUES(7,17,1,1,0.1,2555868431697399294,0,NULL);
INSERT INTO "results" VALUES(7,18,0,1,0.000275,NULL,0,NULL);
INSERT INTO "results" VALUES(7,30,0,1,0.00035,NULL,0,NULL);
INSERT INTO "results" VALUES(8,18,2,1,0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(9,18,2,1,0.000306,NULL,0,NULL);
INSERT INTO "results" VALUES(9,19,2,1,0.000225,NULL,0,NULL);
INSERT INTO "results" VALUES(9,23,0,1,0.000289,NULL,0,0);
INSERT INTO "results" VALUES(9,25,0,1,0.000277,NULL,0,0);
INSERT INTO "results" VALUES(9,26,0,1,0.000462,NULL,0,NULL);
INSERT INTO "results" VALUES(9,31,0,1,0.00038,NULL,0,NULL);
INSERT INTO "results" VALUES(10,18,1,1,0.000569,117551683796273854,0,NULL);
INSERT INTO "results" VALUES(10,30,1,2,0.00129,117551683796273854,0,NULL);
INSERT INTO "results" VALUES(11,18,1,1,0.000534,6718350886123787287,0,NULL);
INSERT INTO "results" VALUES(11,30,1,1,0.00255,6718350886123787287,0,NULL);
INSERT INTO "results" VALUES(12,18,3,2,0.000681,4283081995023910738,0,NULL);
INSERT INTO "results" VALUES(12,30,3,2,9.11999999999999941789e-04,4283081995023910738,0,NULL);
INSERT INTO "results" VALUES(13,19,2,1,0.000126,NULL,0,NULL);
INSERT INTO "results" VALUES(13,27,2,1,0.000231,NULL,0,NULL);
CREATE TABLE runs (
	run INTEGER NOT NULL, 
	report INTEGER NOT NULL, 
	PRIMARY KEY (run, report)
);
INSERT INTO "runs" VALUES(1,1);
INSERT INTO "runs" VALUES(2,2);
INSERT INTO "runs" VALUES(3,3);
INSERT INTO "runs" VALUES(4,4);
INSERT INTO "runs" VALUES(5,5);
INSERT INTO "runs" VALUES(6,6);
INSERT INTO "runs" VALUES(7,7);
INSERT INTO "runs" VALUES(8,8);
INSERT INTO "runs" VALUES(9,9);
INSERT INTO "runs" VALUES(10,10);
INSERT INTO "runs" VALUES(11,11);
INSERT INTO "runs" VALUES(12,12);
INSERT INTO "runs" VALUES(13,13);
INSERT INTO "runs" VALUES(13,14);
INSERT INTO "runs" VALUES(14,15);
INSERT INTO "runs" VALUES(15,16);
INSERT INTO "runs" VALUES(16,17);
INSERT INTO "runs" VALUES(17,18);
INSERT INTO "runs" VALUES(18,19);
INSERT INTO "runs" VALUES(18,20);
INSERT INTO "runs" VALUES(18,21);
INSERT INTO "runs" VALUES(19,22);
INSERT INTO "runs" VALUES(19,23);
INSERT INTO "runs" VALUES(19,24);
INSERT INTO "runs" VALUES(19,25);
INSERT INTO "runs" VALUES(20,26);
INSERT INTO "runs" VALUES(20,27);
INSERT INTO "runs" VALUES(20,28);
INSERT INTO "runs" VALUES(21,29);
INSERT INTO "runs" VALUES(22,30);
INSERT INTO "runs" VALUES(23,31);
CREATE TABLE stage_runs (
	id INTEGER NOT NULL, 
	pipeline INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	family_key TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	state TEXT NOT NULL, 
	outcomes BLOB NOT NULL, 
	detail TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "stage_runs" VALUES(1,1,'A10-CPP-1','ad80a14f24a5cb8c84f8f9578a57d6fa','cacd2c5feceac0e5d0278fa01896e4aa','maintenance',X'7801ABAE0500017500F9','{"counts": {"passed": 0, "failed": 0, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 0, "remarks": ["a broken fan"], "log": null}');
INSERT INTO "stage_runs" VALUES(2,1,'CPU-Generic-1','204fe0cad6d1d41412c303dfb62b778a','b91ff69bca352e42cf541d33319db69b','passed',X'7801AB562A492D2E29D60791F1C989C919A97A05955656606E417E7E8E929542B452455A62664E6A8A928E8252849BA3A78F02484621B52223B1B4B8042C6E180B94C36D526E6A5E0A501DC8ACE2ECCC82028859C1DE9E01403309E82D482C2AC9A9244F6F5E7E7C4662514A7962512A4E036A01DEF156CD','{"counts": {"passed": 0, "failed": 0, "flaky": 0, "skipped": 4, "reused": 0}, "seconds": 0.6410352659995624, "remarks": [], "log": "/srv/ci/work/logs/post-merge-1/CPU-Generic-1/output.log"}');
INSERT INTO "stage_runs" VALUES(3,1,'CPU-Generic-2','204fe0cad6d1d41412c303dfb62b778a','858d031b6228603856caea6db3ecd0c4','passed',X'7801AB562A492D2E29D60791F1C989C919A97A05955656606E516A4E6A62716A8A929542B45241623188A9A3A004C486B1B500644D1384','{"counts": {"passed": 1, "failed": 0, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 0.6138052339997557, "remarks": [], "log": "/srv/ci/work/logs/post-merge-1/CPU-Generic-2/output.log"}');
INSERT INTO "stage_runs" VALUES(4,1,'CPU-Build_Docs','75b5821c91c5271e8808734e39f87a8b','b64c6cec1ab58adbfd6be720c700c273','passed',X'7801ABAE0500017500F9','{"counts": {"passed": 0, "failed": 0, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 0.006193066999912844, "remarks": [], "log": "/srv/ci/work/logs/post-merge-1/CPU-Build_Docs/output.log"}');
INSERT INTO "stage_runs" VALUES(5,1,'CPU-Post-Merge-1','7352444640250ecfa5da2e901e83a164','94e36ce60bd41450886e707ff5e59e95','passed',X'7801ABAE0500017500F9','{"counts": {"passed": 0, "failed": 0, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 0.010544025999934092, "remarks": [], "log": "/srv/ci/work/logs/post-merge-1/CPU-Post-Merge-1/output.log"}');
INSERT INTO "stage_runs" VALUES(6,1,'CPU-PyTorch-1','b15e1ba4c193f3a81e1830d867a73ff2','fb71d84a560c307a2d0a66d2f92fc702','passed',X'7801AB562A492D2E29D60791F1C9F945A97A05955656605E624A4AB1929542B452416271716A8A928E8212101BC602699C7A8A33AB528BA38B731373726249D65B900AB4058B85B500648B372E','{"counts": {"passed": 3, "failed": 0, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 1.3167065869997714, "remarks": [], "log": "/srv/ci/work/logs/post-merge-1/CPU-PyTorch-1/output.log"}');
INSERT INTO "stage_runs" VALUES(7,1,'CPU-Wide-1','7073857f1162659179599846695627c6','179bd71f1f7df43cae65b00f7e9ed2ee','passed',X'7801ABAE0500017500F9','{"counts": {"passed": 0, "failed": 0, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 0.008152800000061688, "remarks": [], "log": "/srv/ci/work/logs/post-merge-1/CPU-Wide-1/output.log"}');
INSERT INTO "stage_runs" VALUES(8,2,'A10-CPP-1','ad80a14f24a5cb8c84f8f9578a57d6fa','8b5da7cec7482a4e1a0e7348499f4a3a','maintenance',X'7801ABAE0500017500F9','{"counts": {"passed": 0, "failed": 0, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 0, "remarks": ["a broken fan"], "log": null}');
INSERT INTO "stage_runs" VALUES(9,2,'CPU-Generic-1','204fe0cad6d1d41412c303dfb62b778a','9561f4fbcbe892046b47006366c7707a','passed',X'7801AB562A492D2E29D60791F1C989C919A97A05955656606E417E7E8E929542B452455A62664E6A8A928E8252849BA3A78F02484621B52223B1B4B8042C6E140B94C36D526E6A5E0A501DC8AC82C4E262885140E38C626B01749F2B90','{"counts": {"passed": 1, "failed": 0, "flaky": 0, "skipped": 1, "reused": 0}, "seconds": 0.6119878720000997, "remarks": [], "log": "/srv/ci/work/logs/run-2/CPU-Generic-1/output.log"}');
INSERT INTO "stage_runs" VALUES(10,2,'CPU-Generic-2','204fe0cad6d1d41412c303dfb62b778a','c30d5df95e1fc54b32e11a50cdc2b658','passed',X'7801AB562A492D2E29D60791F1C989C919A97A05955656606E416251494EA5929542B45271766641416A8A928E8252B0B7670090368A05B271EB2D4ACD494D2C06EA00E92E482C0631811A086BCCCB8FCF482C4A294F2C4AC569732D00608D3D1F','{"counts": {"passed": 1, "failed": 0, "flaky": 0, "skipped": 2, "reused": 0}, "seconds": 0.6220695689999047, "remarks": [], "log": "/srv/ci/work/logs/run-2/CPU-Generic-2/output.log"}');
INSERT INTO "stage_runs" VALUES(11,2,'CPU-Build_Docs','75b5821c91c5271e8808734e39f87a8b','99c316dcf99c5dcf143f0c0964a7ea84','passed',X'7801ABAE0500017500F9','{"counts": {"passed": 0, "failed": 0, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 0.009070708999843191, "remarks": [], "log": "/srv/ci/work/logs/run-2/CPU-Build_Docs/output.log"}');
INSERT INTO "stage_runs" VALUES(12,2,'CPU-PyTorch-1','b15e1ba4c193f3a81e1830d867a73ff2','1ef32a717800cf688f952e93c8090666','passed',X'7801AB562A492D2E29D60791F1C9F945A97A05955656605E624A4AB1929542B452416271716A8A928E8212101BC502699C7A8A33AB528BA38B731373726249D65B900AB4058B85B500653A3731','{"counts": {"passed": 3, "failed": 0, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 1.2354645810000875, "remarks": [], "log": "/srv/ci/work/logs/run-2/CPU-PyTorch-1/output.log"}');
INSERT INTO "stage_runs" VALUES(13,3,'CPU-PyTorch-1','b15e1ba4c193f3a81e1830d867a73ff2','fb71d84a560c307a2d0a66d2f92fc702','failed',X'7801AB562A492D2E29D60791F1C9F945A97A05955656605E624A4AB1929542B4525A62664E6A8A928E8212101BC702699C7A8A33AB528BA38B7313737262C17A0B128B8B89D55B900A5409B2104D532D0058773719','{"counts": {"passed": 2, "failed": 1, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 1.384702637999908, "remarks": [], "log": "/srv/ci/work/logs/run-3/CPU-PyTorch-1/output.log"}');
INSERT INTO "stage_runs" VALUES(14,5,'CPU-OnDemand-1','3140c1ae62766e01c6af3ecbb16510c4','9e9a60194f3207206c3a8b49bde669e5','failed',X'7801AB562A492D2E29D60791F1A579C525A98929957A059556566011085FC94A215AA920B1B838354549474109884D6381345E9D693989D995608D1016B1FA928AF2B353F3201A13337348B0B13827BF1CACAF2835BD2815C5B1B50055CD4E90','{"counts": {"passed": 2, "failed": 1, "flaky": 1, "skipped": 0, "reused": 0}, "seconds": 2.2276927430002615, "remarks": ["tests/test_unsteady.py::test_slow seemed to have regressed, and was measured again"], "log": "/srv/ci/project/.reprieve/pipelines/5/CPU-OnDemand-1/output.log"}');
INSERT INTO "stage_runs" VALUES(15,6,'CPU-PyTorch-1','b15e1ba4c193f3a81e1830d867a73ff2','fb71d84a560c307a2d0a66d2f92fc702','reused',X'7801AB562A492D2E29D60791F1C9F945A97A05955656605E624A4AB1929542B452416271716A8A928E8212101BC602699C7A8A33AB528BA38B731373726249D65B900AB4058B85B500648B372E','{"counts": {"passed": 0, "failed": 0, "flaky": 0, "skipped": 0, "reused": 3}, "seconds": 0, "remarks": ["from pipeline 1"], "log": null}');
INSERT INTO "stage_runs" VALUES(16,6,'CPU-Generic-1','204fe0cad6d1d41412c303dfb62b778a','b91ff69bca352e42cf541d33319db69b','reused',X'7801AB562A492D2E29D60791F1C989C919A97A05955656606E417E7E8E929542B452455A62664E6A8A928E8252849BA3A78F02484621B52223B1B4B8042C6E180B94C36D526E6A5E0A501DC8ACE2ECCC82028859C1DE9E01403309E82D482C2AC9A9244F6F5E7E7C4662514A7962512A4E036A01DEF156CD','{"counts": {"passed": 0, "failed": 0, "flaky": 0, "skipped": 0, "reused": 4}, "seconds": 0, "remarks": ["from pipeline 1"], "log": null}');
INSERT INTO "stage_runs" VALUES(17,6,'CPU-Generic-2','204fe0cad6d1d41412c303dfb62b778a','858d031b6228603856caea6db3ecd0c4','reused',X'7801AB562A492D2E29D60791F1C989C919A97A05955656606E516A4E6A62716A8A929542B45241623188A9A3A004C486B1B500644D1384','{"counts": {"passed": 0, "failed": 0, "flaky": 0, "skipped": 0, "reused": 1}, "seconds": 0, "remarks": ["from pipeline 1"], "log": null}');
INSERT INTO "stage_runs" VALUES(18,6,'CPU-Build_Docs','75b5821c91c5271e8808734e39f87a8b','b64c6cec1ab58adbfd6be720c700c273','reused',X'7801ABAE0500017500F9','{"counts": {"passed": 0, "failed": 0, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 0, "remarks": ["from pipeline 1"], "log": null}');
INSERT INTO "stage_runs" VALUES(19,6,'A10-CPP-1','ad80a14f24a5cb8c84f8f9578a57d6fa','cacd2c5feceac0e5d0278fa01896e4aa','maintenance',X'7801ABAE0500017500F9','{"counts": {"passed": 0, "failed": 0, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 0, "remarks": ["a broken fan"], "log": null}');
INSERT INTO "stage_runs" VALUES(20,7,'CPU-Generic-1','204fe0cad6d1d41412c303dfb62b778a','9bc14e20fc1628aa8a402b71c6e16163','passed',X'7801AB562A492D2E29D60791F1C989C919A97A05955656606E6E6A5E4A6A8A929542B4524162713190A9A3A004C4E6B1B50036E712B2','{"counts": {"passed": 1, "failed": 0, "flaky": 0, "skipped": 0, "reused": 0}, "seconds": 0.3737151020000056, "remarks": [], "log": "/srv/ci/project/.reprieve/pipelines/7/CPU-Generic-1/output.log"}');
CREATE TABLE tests (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	is_node_id BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "tests" VALUES(1,'tests/test_core.py::test_speed',1);
INSERT INTO "tests" VALUES(2,'tests/test_cache.py::test_released',1);
INSERT INTO "tests" VALUES(3,'tests/test_cache.py::test_pool',1);
INSERT INTO "tests" VALUES(4,'tests/test_core.py::test_adds',1);
INSERT INTO "tests" VALUES(5,'tests/test_core.py::test_sizes[small]',1);
INSERT INTO "tests" VALUES(6,'tests/test_cache.py::test_partly',1);
INSERT INTO "tests" VALUES(7,'tests/test_unsteady.py::test_steady',1);
INSERT INTO "tests" VALUES(8,'tests/test_optional.py',1);
INSERT INTO "tests" VALUES(9,'tests/test_cache.py::test_mended',1);
INSERT INTO "tests" VALUES(10,'tests/test_unsteady.py::test_broken',1);
INSERT INTO "tests" VALUES(11,'tests/test_unsteady.py::test_slow',1);
INSERT INTO "tests" VALUES(12,'tests/test_unsteady.py::test_flaky',1);
INSERT INTO "tests" VALUES(13,'tests/test_cache.py::test_no_hardware',1);
CREATE TABLE totals (
	test INTEGER NOT NULL, 
	platform TEXT NOT NULL, 
	outcome SMALLINT NOT NULL, 
	count BIGINT NOT NULL, 
	PRIMARY KEY (test, platform, outcome)
);
CREATE INDEX ix_reports_commit_sha ON reports (commit_sha);
CREATE INDEX ix_runs_report ON runs (report);
CREATE INDEX ix_tests_name ON tests (name);
CREATE INDEX ix_metrics_test ON metrics (test);
CREATE INDEX ix_measurements_report ON measurements (report);
CREATE INDEX ix_releases_test ON releases (test);
CREATE INDEX ix_pipelines_run ON pipelines (run);
CREATE INDEX ix_pipelines_tree ON pipelines (tree);
CREATE INDEX ix_stage_runs_pipeline ON stage_runs (pipeline);
CREATE INDEX ix_requests_worker ON requests (worker);
CREATE INDEX ix_requests_phase ON requests (phase);
CREATE INDEX ix_requests_time ON requests (time);
CREATE INDEX ix_requests_lane ON requests (lane);
COMMIT;
