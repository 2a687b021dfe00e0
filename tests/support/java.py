"""Java, and the jars that Maven fetches once."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

KAFKA_VERSION = "4.4.0"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "casewatch"
KAFKA_JARS = CACHE / f"kafka-{KAFKA_VERSION}"


def java_command(*folders):
    """The first-tier compiler and the serial collector start in half the time, and leave the cores to the tests."""
    path = os.pathsep.join(f"{folder}/*" for folder in (KAFKA_JARS, *folders))
    return ["java", "-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", path]


def missing_tool():
    """Why no broker can be started here, or None."""
    if not shutil.which("java"):
        return "Apache Kafka needs Java 17 or later, and there is no `java` on the PATH"
    if not KAFKA_JARS.exists() and not shutil.which("mvn"):
        return "Apache Kafka's jars are fetched with Maven, and there is no `mvn` on the PATH"
    return None


def fetch_jars():
    jars(KAFKA_JARS.name, f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", "org.slf4j:slf4j-simple:1.7.36")


def jars(name, *artifacts):
    """The folder that holds these artifacts and what they need."""
    folder = CACHE / name
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        entry = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            (Path(scratch) / "pom.xml").write_text(
                "<project><modelVersion>4.0.0</modelVersion><groupId>casewatch</groupId><artifactId>tests</artifactId>"
                f"<version>1</version><dependencies>{''.join(entry.format(*each.split(':')) for each in artifacts)}"
                "</dependencies></project>"
            )
            run(["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"], cwd=scratch)
            if not folder.exists():  # in one step, so that a broken download is never taken for a cache
                (Path(scratch) / "jars").rename(folder)
    return folder


def run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout
