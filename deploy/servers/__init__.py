"""Real Redis and Kafka servers on loopback, as context managers. Needs only the standard library."""

from deploy.servers.cluster import RedisCluster
from deploy.servers.install import ServerMissingError
from deploy.servers.kafka import KafkaBroker
from deploy.servers.process import ServerError, wait_until
from deploy.servers.redis import RedisServer
from deploy.servers.resp import ReplyError
from deploy.servers.sentinel import RedisSentinel

__all__ = [
    "KafkaBroker",
    "RedisCluster",
    "RedisSentinel",
    "RedisServer",
    "ReplyError",
    "ServerError",
    "ServerMissingError",
    "wait_until",
]
