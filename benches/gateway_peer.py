"""Creating and scoring a case with FastAPI, asyncpg and scikit-learn, on the gateway's own schema.

PEER_DATABASE_URL names the database. PEER_ANSWER and PEER_STORED are one of our predictions, as answered and as stored.
They are copied around the peer's own probability, so that the two services answer and write as much.
"""

import hashlib
import os
import struct
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

import asyncpg
import numpy as np
import orjson
from fastapi import FastAPI, Header, HTTPException, Response
from pydantic import BaseModel
from sklearn.linear_model import LogisticRegression

INPUTS = ["pdl1_tps", "tmb", "egfr_driver", "stk11_driver", "albumin_g_dl", "nlr", "prior_systemic_therapy"]
ANSWER, STORED = orjson.loads(os.environ["PEER_ANSWER"]), bytes.fromhex(os.environ["PEER_STORED"])
ROWS = np.random.default_rng(0).normal(size=(785, len(INPUTS)))
MODEL = LogisticRegression().fit(ROWS, ROWS.sum(1) > 1)
AUDITED = """WITH made AS ({}), audited AS (
    INSERT INTO audit (tenant, actor, action, resource, "case") SELECT $1, $2, $3, id, "case" FROM made
) SELECT created_at FROM made"""
CREATE = AUDITED.format("""INSERT INTO cases (tenant, id, case_id, identifiers, cancer_type, test_case, clinical)
    VALUES ($1, $4, $5, '[]', $6, false, $7) ON CONFLICT DO NOTHING RETURNING id, id AS "case", created_at""")
RECORD = AUDITED.format("""INSERT INTO predictions
    (tenant, id, "case", model, model_version, promotion, snapshot, status, result, finished_at)
    VALUES ($1, $4, $5, 'nsclc', '1', 0, $6, 'succeeded', $7, now()) RETURNING id, "case", created_at""")
known: dict[bytes, tuple[float, Any]] = {}


class NewCase(BaseModel):
    case_id: str | None = None
    cancer_type: str | None = None
    clinical: dict[str, float] = {}


async def no_reset(_: Any) -> None:
    """asyncpg's own reset would cost a round trip each time."""


@asynccontextmanager
async def lifespan(app: Any) -> AsyncIterator[None]:
    app.state.pool = await asyncpg.create_pool(os.environ["PEER_DATABASE_URL"], reset=no_reset)
    yield


app = FastAPI(lifespan=lifespan)


async def caller(authorization: str) -> Any:
    """Remembered for a second, as the gateway does."""
    digest = hashlib.sha256(authorization.removeprefix("Bearer ").encode()).digest()
    if time.monotonic() > known.get(digest, (0, None))[0]:
        key = await app.state.pool.fetchrow("SELECT tenant, id::text FROM api_keys WHERE sha256 = $1", digest)
        if key is None:
            raise HTTPException(401)
        known[digest] = time.monotonic() + 1, key
    return known[digest][1]


def created(body: dict[str, Any]) -> Any:
    return Response(orjson.dumps(body), 201, media_type="application/json")


async def create_case(case: NewCase, authorization: Annotated[str, Header()]) -> Any:
    made, clinical = uuid.uuid4(), orjson.dumps(case.clinical).decode()
    facts = made, case.case_id, case.cancer_type, clinical
    created_at = await app.state.pool.fetchval(CREATE, *await caller(authorization), "create_case", *facts)
    return created({"id": made, **case.model_dump(), "created_at": created_at})


async def create_prediction(case: uuid.UUID, authorization: Annotated[str, Header()]) -> Any:
    key, made = await caller(authorization), uuid.uuid4()
    stored = await app.state.pool.fetchval("SELECT clinical FROM cases WHERE tenant = $1 AND id = $2", key[0], case)
    facts = orjson.loads(stored)
    chance = float(MODEL.predict_proba([[facts.get(name, 0) for name in INPUTS]])[0, 1])
    written = made, case, stored, STORED[:-8] + struct.pack("d", chance)
    created_at = await app.state.pool.fetchval(RECORD, *key, "create_prediction", *written)
    return created(ANSWER | {"id": made, "response_probability": chance, "created_at": created_at})


app.post("/v1/cases")(create_case)
app.post("/v1/cases/{case}/predictions")(create_prediction)
