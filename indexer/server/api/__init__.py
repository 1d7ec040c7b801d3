"""Every route. Handlers only call the library; `routing` says how their signatures are read."""

from indexer.server.api import documents, operations, probes, search, toolkit
from indexer.server.routing import Routes

ROUTES = Routes(search.routes, documents.routes, toolkit.routes, operations.routes, probes.routes)
