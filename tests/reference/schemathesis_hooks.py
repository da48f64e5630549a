"""Lets schemathesis send bytes under the media types of tus, HL7 v2 and DICOMweb."""

import schemathesis

for media_type in ("application/offset+octet-stream", "x-application/hl7-v2+er7", "multipart/related"):
    schemathesis.serializer.alias(media_type, "application/octet-stream")
