import json
import re
import shlex
from importlib.metadata import version

import kubernetes_validate
import pytest
import yaml
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr,
)
from ray.serve.schema import ServeDeploySchema

from lookaway.cluster.app import gateway_needs
from lookaway.core.settings import Settings
from lookaway.models.model import CPU_MODEL, GPU_MODEL
from radix_ext.policy.option import SUMMARIES
from tests.support.chart import (
    CHART,
    ChartError,
    container,
    environment,
    helm,
    labels,
    only,
    pods,
    ray_cluster,
    render,
    selected,
    selects,
    serve_config,
)

OLDEST_KUBERNETES = "1.27"
ANY_PORT = {6379, 8000, 8265, 40000}
PLAIN = ("mode=plain",)
EVERYTHING = (
    "image.pullSecrets={registry}",
    "secretName=keys",
    "serviceAccountName=models",
    "engine.replicas=3,engine.gpus=2,engine.runtimeClassName=nvidia,engine.nodeSelector.gpu=h100",
    "engine.tolerations[0].key=spot,engine.tolerations[0].operator=Exists",
    "engine.podAnnotations.team=a,redis.podAnnotations.team=a,redis.priorityClassName=high",
    "settings.policy=off,settings.engine_options.page_size=16,settings.max_tokens=2000000",
    "settings.image_hosts={a.example,b.example},settings.trust_remote_code=true",
    "settings.drain_seconds=600,settings.max_file_mib=4096",
    "extraEnv[0].name=TZ,extraEnv[0].value=UTC",
    "extraVolumes[0].name=profile,extraVolumes[0].configMap.name=profile",
    "extraVolumeMounts[0].name=profile,extraVolumeMounts[0].mountPath=/profile",
    "modelCache.create=true,modelCache.storageClass=shared,redis.storageClass=fast",
    "files.existingClaim=uploads",
    "service.type=LoadBalancer,service.annotations.team=a",
    "ingress.enabled=true,ingress.host=lookaway.example,ingress.tlsSecretName=tls",
    "ingress.className=nginx,ingress.annotations.team=a",
    "networkPolicy.clients[0].podSelector.matchLabels.role=client",
    "monitoring.serviceMonitor=true,monitoring.rules=true,monitoring.dashboard=true",
    "monitoring.labels.release=prometheus",
)
RAY_FULL = (*EVERYTHING, "engine.maxReplicas=8")
PLAIN_FULL = (*EVERYTHING, *PLAIN)
OUTSIDE_REDIS = ("redis.enabled=false", "engine.gpus=0")
SETUPS = {
    "default": (),
    "plain": PLAIN,
    "ray-full": RAY_FULL,
    "plain-full": PLAIN_FULL,
    "outside-redis": OUTSIDE_REDIS,
}
every_setup = pytest.mark.parametrize("flags", SETUPS.values(), ids=SETUPS)
both_modes = pytest.mark.parametrize("flags", [RAY_FULL, PLAIN_FULL], ids=["ray", "plain"])


def validate(manifests):
    """Against Kubernetes' schemas, with the pods and the Service that a RayService embeds.

    No package carries the operators' own schemas.
    """
    native = [m for m in manifests if not m["apiVersion"].startswith(("ray.io", "monitoring"))]
    for service in (m for m in manifests if m["kind"] == "RayService"):
        native += [{"apiVersion": "v1", "kind": "Pod"} | pod for pod in pods([service]).values()]
        native.append({"apiVersion": "v1", "kind": "Service"} | service["spec"]["serveService"])
    for manifest in native:
        kubernetes_validate.validate(manifest, OLDEST_KUBERNETES, strict=True)


@pytest.mark.parametrize(
    "arguments", [[], ["--values", str(CHART / "values-cpu.yaml"), "--set=mode=plain"]]
)
def test_lint(arguments):
    assert "0 chart(s) failed" in helm("lint", "--strict", str(CHART), *arguments)


@every_setup
def test_manifests_fit_the_schemas(flags):
    validate(render(*flags))


@pytest.mark.parametrize("mode", ["ray", "plain"])
def test_a_misspelt_field_fails_the_schemas(mode):
    with pytest.raises(kubernetes_validate.ValidationError, match="nodeAfinity"):
        validate(render(f"mode={mode}", "engine.affinity.nodeAfinity.a=b"))


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("mode=swarm", "mode"),
        ("engine.replica=2", "replica"),
        ("engine.replicas=0", "replicas"),
        ("engine.cpus=500m", "cpus"),
        ("engine.memory=48", "memory"),
        ("settings.max_token=5", "max_token"),
        ("settings.api_keys=secret", "api_keys"),
        ("settings.redis_url=redis://:secret@redis", "redis_url"),
        ("ingress.enabled=true", "needs ingress.host"),
        ("mode=plain,engine.maxReplicas=4", "needs mode=ray"),
    ],
)
def test_bad_values_are_refused(flag, cause):
    with pytest.raises(ChartError, match=cause):
        render(flag)


def test_versions_and_models_are_the_packages():
    assert ray_cluster(render())["rayVersion"] == version("ray")
    for flags, model, variant in [((), GPU_MODEL, "cuda"), (OUTSIDE_REDIS, CPU_MODEL, "cpu")]:
        manifests = render(*flags)
        assert serve_config(manifests)["applications"][0]["args"]["model"] == model
        image = container(pods(manifests)["engine"])["image"]
        assert image == f"lookaway:{version('lookaway')}-{variant}"


def test_the_schema_names_real_settings():
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert schema["properties"]["settings"]["properties"].keys() <= Settings.model_fields.keys()


def test_both_modes_give_the_service_the_same_settings(monkeypatch):
    expected = {
        "model": GPU_MODEL,
        "policy": "off",
        "tensor_parallel": 2,
        "engine_options": {"page_size": 16},
        "max_tokens": 2000000,
        "image_hosts": ["a.example", "b.example"],
        "trust_remote_code": True,
    }
    (application,) = ServeDeploySchema(**serve_config(render(*RAY_FULL))).applications
    on_ray = Settings(**application.args)
    assert on_ray.model_dump(include=set(expected)) == expected
    assert (on_ray.replicas, on_ray.max_replicas, on_ray.gpus_per_replica) == (3, 8, 2)

    for name, value in environment(pods(render(*PLAIN_FULL))["engine"]).items():
        monkeypatch.setenv(name, value)
    assert Settings().model_dump(include=set(expected)) == expected
    assert Settings().replicas is None


def test_rays_autoscaler_finds_one_kind_of_pod_for_each_actor():
    manifests = render(*RAY_FULL)
    cluster = {"metadata": {"name": "a", "namespace": "b"}, "spec": ray_cluster(manifests)}
    groups = _derive_autoscaling_config_from_ray_cr(cluster)["available_node_types"]
    (application,) = serve_config(manifests)["applications"]
    args = application["args"]
    gateway = gateway_needs(Settings(**args))

    def hosts(needs):
        return [
            (name, group["min_workers"], group["max_workers"])
            for name, group in groups.items()
            if all(group["resources"].get(key, 0) >= amount for key, amount in needs.items())
        ]

    assert hosts({"CPU": gateway["num_cpus"], **gateway["resources"]}) == [("gateway", 2, 2)]
    assert hosts({"CPU": args["cpus_per_replica"], "GPU": args["gpus_per_replica"]}) == [
        ("engine", 3, 8)
    ]
    assert hosts({"CPU": 1}) == [("engine", 3, 8)]
    (resources,) = shlex.split(
        cluster["spec"]["workerGroupSpecs"][0]["rayStartParams"]["resources"]
    )
    assert json.loads(resources) == gateway["resources"]


def test_only_a_ray_that_autoscales_may_call_kubernetes():
    for flags, callers in [((), set()), (PLAIN_FULL, set()), (RAY_FULL, {"head"})]:
        found = pods(render(*flags)).items()
        assert {name for name, p in found if p["spec"]["automountServiceAccountToken"]} == callers
    assert ray_cluster(render(*RAY_FULL))["enableInTreeAutoscaling"]


def test_a_new_setting_makes_a_new_ray_cluster_and_a_new_ingress_does_not():
    assert ray_cluster(render("settings.policy=mvw")) != ray_cluster(render())
    assert ray_cluster(render("ingress.enabled=true,ingress.host=a")) == ray_cluster(render())


@pytest.mark.parametrize(
    ("flags", "keys", "redis"),
    [
        ((), "<lookaway/api-keys>", "redis://:<lookaway/redis-password>@lookaway-redis:6379"),
        (OUTSIDE_REDIS, "<lookaway/api-keys>", "<lookaway/redis-url>"),
        (
            PLAIN_FULL,
            "<keys/api-keys>,<keys/metrics-key>",
            "redis://:<keys/redis-password>@lookaway-redis:6379",
        ),
    ],
    ids=["default", "outside-redis", "plain-full"],
)
def test_keys_come_only_from_the_users_secret(flags, keys, redis):
    manifests = render(*flags)
    assert "Secret" not in {manifest["kind"] for manifest in manifests}
    found = pods(manifests)
    assert ("redis" in found) == redis.startswith("redis://")
    for name in found.keys() - {"redis", "test"}:
        env = environment(found[name])
        assert (env["LOOKAWAY_API_KEYS"], env["LOOKAWAY_REDIS_URL"]) == (keys, redis)


def test_ray_needs_a_token_and_its_config_holds_no_secret():
    manifests = render(*RAY_FULL)
    assert ray_cluster(manifests)["authOptions"] == {"mode": "token"}
    assert not re.search("key|password|redis", json.dumps(serve_config(manifests)))


@every_setup
def test_pods_are_unprivileged_and_get_no_service_links(flags):
    for pod in pods(render(*flags)).values():
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert container(pod)["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        assert pod["spec"]["enableServiceLinks"] is False
        assert "app.kubernetes.io/name" not in labels(pod), "KubeRay's head Service selects by it"


@both_modes
def test_only_engines_get_gpus_and_their_placement(flags):
    found = pods(render(*flags))
    engine = found.pop("engine")
    assert container(engine)["resources"]["limits"]["nvidia.com/gpu"] == 2
    assert [rule["key"] for rule in engine["spec"]["tolerations"]] == ["spot", "nvidia.com/gpu"]
    assert engine["spec"]["nodeSelector"] == {"gpu": "h100"}
    assert engine["spec"]["runtimeClassName"] == "nvidia"
    assert "nvidia" not in json.dumps(found)


def test_answers_have_time_to_finish():
    drain = 600
    manifests = render(*RAY_FULL)
    assert only(manifests, "RayService")["spec"]["rayClusterDeletionDelaySeconds"] >= drain
    engine = pods(manifests)["engine"]
    rays_wait = int(environment(engine)["RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"])
    assert drain < rays_wait < engine["spec"]["terminationGracePeriodSeconds"]

    engine = pods(render(*PLAIN_FULL))["engine"]
    _, sleep = container(engine)["lifecycle"]["preStop"]["exec"]["command"]
    assert int(sleep) + drain < engine["spec"]["terminationGracePeriodSeconds"]


@both_modes
def test_selectors_find_their_own_pods_and_no_other_releases(flags):
    manifests, others = render(*flags), render(*flags, release="other")
    for manifest in manifests:
        if manifest["kind"] in ("Deployment", "StatefulSet", "PodDisruptionBudget", "Service"):
            selector = manifest["spec"]["selector"]
            selector = {"matchLabels": selector} if manifest["kind"] == "Service" else selector
            component = manifest["metadata"]["name"].partition("-")[2] or "engine"
            assert selected(selector, manifests) == {component}
            assert not selected(selector, others)


@pytest.mark.parametrize(
    ("source", "target", "open_ports"),
    [
        ("gateway", "engine", ANY_PORT),
        ("engine", "head", ANY_PORT),
        ("gateway", "redis", {6379}),
        ("operator", "head", {8265}),
        ("operator", "redis", set()),
        ("client", "gateway", {8000}),
        ("client", "head", {8000}),
        ("client", "redis", set()),
        ("test", "gateway", {8000}),
        ("redis", "head", set()),
        ("other release", "head", set()),
        ("other release", "redis", set()),
    ],
)
def test_the_network_policy(source, target, open_ports):
    manifests = render(*RAY_FULL)
    peers = {name: labels(pod) for name, pod in pods(manifests).items()} | {
        "operator": {"app.kubernetes.io/component": "kuberay-operator"},
        "client": {"role": "client"},
        "other release": labels(pods(render(*RAY_FULL, release="other"))["gateway"]),
    }
    policies = [manifest["spec"] for manifest in manifests if manifest["kind"] == "NetworkPolicy"]
    (policy,) = (policy for policy in policies if selects(policy["podSelector"], peers[target]))
    allowed = set()
    for rule in policy["ingress"]:
        if any(selects(peer["podSelector"], peers[source]) for peer in rule["from"]):
            allowed |= {port["port"] for port in rule.get("ports", [])} or ANY_PORT
    assert allowed == open_ports


def test_by_default_only_the_api_is_open_to_anyone():
    for flags, expected in [((), [8000]), (PLAIN, [8000, 8001])]:
        policies = [manifest for manifest in render(*flags) if manifest["kind"] == "NetworkPolicy"]
        rules = [rule for policy in policies for rule in policy["spec"]["ingress"]]
        assert [
            p["port"] for rule in rules if "from" not in rule for p in rule["ports"]
        ] == expected


@pytest.mark.parametrize(
    ("flags", "service"), [(RAY_FULL, "lookaway-serve-svc"), (PLAIN_FULL, "lookaway")]
)
def test_the_ingress_streams_to_the_service(flags, service):
    ingress = only(render(*flags), "Ingress")
    annotations = {k.split("/")[-1]: v for k, v in ingress["metadata"]["annotations"].items()}
    assert annotations["proxy-buffering"] == "off"
    assert annotations["proxy-body-size"] == "4097m"
    assert annotations["team"] == "a"
    (path,) = ingress["spec"]["rules"][0]["http"]["paths"]
    assert path["backend"]["service"] == {"name": service, "port": {"name": "serve"}}


def test_the_ingress_admits_the_services_largest_file_by_default():
    ingress = only(render("ingress.enabled=true,ingress.host=a"), "Ingress")
    size = ingress["metadata"]["annotations"]["nginx.ingress.kubernetes.io/proxy-body-size"]
    assert size == f"{Settings().max_file_mib + 1}m"


def test_prometheus_scrapes_rays_head_alone_or_else_each_pod():
    monitor = only(render(*RAY_FULL), "ServiceMonitor")["spec"]
    assert monitor["selector"]["matchLabels"]["ray.io/node-type"] == "head"
    credentials = monitor["endpoints"][0]["authorization"]["credentials"]
    assert credentials == {"name": "keys", "key": "metrics-key"}

    manifests = render(*PLAIN_FULL)
    selector = only(manifests, "ServiceMonitor")["spec"]["selector"]
    services = [m for m in manifests if m["kind"] == "Service" and selects(selector, labels(m))]
    assert [service["metadata"]["name"] for service in services] == ["lookaway"]


def test_the_rules_and_the_dashboard_arrive_unchanged():
    manifests = render(*RAY_FULL)
    rules = yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert only(manifests, "PrometheusRule")["spec"] == rules
    dashboard = (CHART / "files/dashboard.json").read_text()
    assert only(manifests, "ConfigMap")["data"] == {"lookaway.json": dashboard}


def test_the_longest_release_name_fits_kuberay_and_the_alerts():
    manifests = render(release="x" * 45 + "lookaway")
    name = only(manifests, "RayService")["metadata"]["name"]
    assert len(name) <= 47
    assert "lookaway" in name
    assert len(only(manifests, "StatefulSet")["metadata"]["name"]) <= 52


@pytest.mark.parametrize("policy", SUMMARIES)
def test_every_policy_can_be_the_default(policy):
    assert render(f"settings.policy={policy}")


def test_redis_gets_its_script_whole_and_knows_its_limit():
    pod = pods(render())["redis"]
    script = container(pod)["command"][-1].replace("$$", "$")  # As the kubelet does.
    assert script == (CHART / "files/redis.sh").read_text()
    assert environment(pod)["MEMORY_LIMIT_MIB"] == "<limits.memory/1Mi>"


@pytest.mark.parametrize(("flags", "role"), [(RAY_FULL, "gateway"), (PLAIN_FULL, "engine")])
def test_uploads_go_to_the_claim_for_files(flags, role):
    pod = pods(render(*flags))[role]
    mounts = {mount["mountPath"]: mount["name"] for mount in container(pod)["volumeMounts"]}
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    volume = volumes[mounts[environment(pod)["LOOKAWAY_FILES_DIR"]]]
    assert volume["persistentVolumeClaim"] == {"claimName": "uploads"}
