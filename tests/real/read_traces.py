"""Prints the number of spans in a file of OTLP/JSON, which has to fit the protocol's definitions."""

import sys
from pathlib import Path

from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

requests = [Parse(line, ExportTraceServiceRequest()) for line in Path(sys.argv[1]).read_text().splitlines()]
spans = [span for request in requests for span in request.resource_spans[0].scope_spans[0].spans]
# OTLP writes ids in hex where protobuf expects base64, so 32 digits arrive as 24 bytes.
assert all((len(span.trace_id), len(span.span_id)) == (24, 12) for span in spans)
assert all(0 < span.start_time_unix_nano <= span.end_time_unix_nano for span in spans)
print(len(spans))
