BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('1');
CREATE TABLE answers (
	shop_id TEXT NOT NULL, 
	intent TEXT NOT NULL, 
	text TEXT NOT NULL, 
	PRIMARY KEY (shop_id, intent)
);
INSERT INTO "answers" VALUES('a','price','The {product.name} costs {price}.');
INSERT INTO "answers" VALUES('a','stock','We have {product.stock}.');
INSERT INTO "answers" VALUES('a','order_status','Your {product.name} is {order.status}.');
INSERT INTO "answers" VALUES('a','(handover)','One moment.');
CREATE TABLE items (
	shop_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	item_id TEXT NOT NULL, 
	facts JSON NOT NULL, 
	PRIMARY KEY (shop_id, kind, item_id)
);
INSERT INTO "items" VALUES('a','product','007','{"name": "lamp", "price": "29", "stock": "3"}');
INSERT INTO "items" VALUES('a','product','blue','{"name": "{price} lamp", "price": "31"}');
INSERT INTO "items" VALUES('a','order','o1','{"status": "late", "product_id": "007"}');
CREATE TABLE keys (
	key_id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	shop_id TEXT, 
	created BIGINT NOT NULL, 
	revoked BOOLEAN NOT NULL, 
	PRIMARY KEY (key_id), 
	UNIQUE (digest)
);
INSERT INTO "keys" VALUES('47aa2a2e','02b74171c4f1b56c3d9917c66c08b5e44261e233cfbf04829006a23b2aa0dd14','a',1798760308109142,0);
CREATE TABLE requests (
	number INTEGER NOT NULL, 
	request_id TEXT NOT NULL, 
	model TEXT NOT NULL, 
	version TEXT NOT NULL, 
	time BIGINT NOT NULL, 
	shop_id TEXT, 
	subject TEXT, 
	conversation_id TEXT, 
	experiment TEXT, 
	trial BOOLEAN NOT NULL, 
	"query" JSON NOT NULL, 
	answer TEXT NOT NULL, 
	shown JSON NOT NULL, 
	reply TEXT, 
	label TEXT, 
	label_source TEXT, 
	clicked BOOLEAN, 
	satisfied BOOLEAN, 
	PRIMARY KEY (number), 
	UNIQUE (request_id)
);
INSERT INTO "requests" VALUES(1,'cc6db5988e1d4eb6acabb1fda2cec805','bot','2026-03-09-20d064',1798760307961444,'a','a/1','1',NULL,0,'{"turns": [{"role": "user", "text": "how much is the red lamp"}], "about": {"product": "007"}}','price','["price"]','The lamp costs 29.','price','click',1,NULL);
CREATE INDEX requests_by_experiment ON requests (experiment);
CREATE INDEX requests_by_time ON requests (model, time);
CREATE INDEX requests_by_shop ON requests (shop_id, conversation_id);
COMMIT;
