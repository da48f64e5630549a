"""Uses a running server through other people's clients, and checks its answers with their validators.

hospital_clients.py URL ADMIN_KEY SHARED_DATA
"""

import hashlib
import queue
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import pydicom
import requests
from dicomweb_client.api import DICOMwebClient
from fhir.resources.R4B import get_fhir_model_class
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.parser import parse_message
from standardwebhooks import Webhook
from tusclient.client import TusClient

URL, DATA = sys.argv[1], Path(sys.argv[3])
BEARER = {"Authorization": f"Bearer {sys.argv[2]}"}
MRN = "urn:oid:1.2.3"


def call(method: str, path: str, body: Any = None) -> Any:
    return requests.request(method, URL + path, json=body, headers=BEARER | {"Prefer": "wait=60"}).json()


def new_case(number: str, system: str = MRN, **facts: Any) -> str:
    made = call("POST", "/v1/cases", {"identifiers": [{"system": system, "value": number}], **facts})
    return f"/v1/cases/{made['id']}"


def series_and_its_mask_by_dicomweb() -> None:
    folder = DATA / "radiology/dicom/seg_3slice"
    slices, mask = [pydicom.dcmread(path) for path in (folder / "ct").iterdir()], pydicom.dcmread(folder / "liver.dcm")
    case = new_case(mask.PatientID)
    client = DICOMwebClient(f"{URL}/dicomweb", headers=BEARER | {"Identifier-System": MRN}, chunk_size=100_000)
    client.store_instances([mask])
    stored = client.store_instances(slices, mask.StudyInstanceUID).ReferencedSOPSequence
    assert [item.ReferencedSOPInstanceUID for item in stored] == [one.SOPInstanceUID for one in slices]
    drawn, scan = call("GET", case)["files"]
    assert (drawn["kind"], drawn["belongs_to"], scan["kind"], scan["parts"]) == ("ct_mask", scan["id"], "ct", 3)
    assert "512 x 512 x 3" in call("PUT", f"{case}/files/{scan['id']}/facts", {})["summary"]


def slide_by_tus() -> None:
    case, slide = new_case("tus"), DATA / "pathology/slides/CMU-1-Small-Region.svs"
    digest = hashlib.sha256(slide.read_bytes()).hexdigest()
    client = TusClient(f"{URL}{case}/uploads?kind=he_slide&sha256={digest}", headers=BEARER)
    first = client.uploader(str(slide), chunk_size=300_000)
    first.upload(stop_at=600_000)
    resumed = client.uploader(str(slide), url=first.url)
    assert resumed.offset == 600_000
    resumed.upload()
    assert "2220 x 2967" in call("GET", case)["files"][0]["summary"]


def fhir_answers() -> None:
    """R4B has R4's definitions of all these resources."""
    case = new_case("1", index_date="2024-03-18", clinical={"pdl1_tps": 60, "tmb": 9.7, "egfr_driver": 1})
    albumin = {
        "resourceType": "Observation",
        "subject": {"identifier": {"system": MRN, "value": "1"}},
        "code": {"coding": [{"system": "http://loinc.org", "code": "1751-7"}]},
        "effectiveDateTime": "2024-03-15",
        "valueQuantity": {"value": 38, "code": "g/L"},
    }
    made = [call("POST", f"{case}/predictions")]
    bundles = [{"resourceType": "Bundle", "type": kind, "entry": [{"resource": albumin}]} for kind in ("batch", "x")]
    answers = [call("POST", "/fhir", body) for body in [*bundles, {}]]
    made += [call("POST", f"{case}/predictions", {"model": name}) for name in ("nsclc", "loris-nsclc", "lipi")]
    made += [call("POST", f"{new_case('7', 'HOSP', test_case=True, clinical={'tmb': 3})}/predictions")]
    answers += [call("GET", f"/fhir/RiskAssessment/{prediction['id']}") for prediction in made]
    answers += [call("GET", f"/fhir/RiskAssessment?patient:identifier={MRN}|{number}") for number in ("1", "none")]
    for answer in [*answers, call("GET", "/fhir/metadata")]:
        get_fhir_model_class(answer["resourceType"]).model_validate(answer)
    assert [answer.get("status") for answer in answers].count("final") >= 3 and answers[-2]["total"] >= 1


def hl7_acknowledgements() -> None:
    new_case("2", "HOSP")
    for number, code in [("2", "AA"), ("unknown", "AE")]:
        message = (
            f"MSH|^~\\&|LAB|HOSP|IMMUNOFUSE|ONC|202403151000||ORU^R01^ORU_R01|M1|P|2.5.1\rPID|1||{number}^^^HOSP^MR\r"
            "OBR|1||F1|24323-8|||202403150830\rOBX|1|NM|1751-7||3.8|g/dL|||||F\r"
        )
        text = requests.post(f"{URL}/hl7", message, headers=BEARER).text
        ack = parse_message(text, VALIDATION_LEVEL.STRICT)
        assert ack.validate() and (ack.msa.msa_1.value, ack.msa.msa_2.value) == (code, "M1")


def webhook_signature() -> None:
    calls: queue.Queue[tuple[bytes, dict[str, str]]] = queue.Queue()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            calls.put((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            self.send_response(204)
            self.end_headers()

    receiver = HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    address = {"url": f"http://127.0.0.1:{receiver.server_port}"}
    call("POST", "/v1/tenants/default/destinations", address)
    secret = call("POST", "/v1/webhooks", address)["secret"]
    prediction = call("POST", f"{new_case('3')}/predictions")
    assert Webhook(secret).verify(*calls.get(timeout=60))["data"]["id"] == prediction["id"]


for check in (series_and_its_mask_by_dicomweb, slide_by_tus, fhir_answers, hl7_acknowledgements, webhook_signature):
    check()
