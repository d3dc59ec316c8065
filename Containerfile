# The image that `ryushift kubernetes manifests --image NAME` runs: controller, agent and switch.
#   docker build -f Containerfile -t NAME .
#
# The image's nft shares each node's tables, and nft up to 1.1.1 crashes on the sets that later
# versions write. With Debian 12's, the node's own nft works whatever its version. Where the nodes
# have 1.1.2 or later, as Debian 13 does, add: --build-arg BASE=debian:13-slim
ARG BASE=debian:12-slim

FROM $BASE AS build
RUN apt-get update \
 && apt-get install -y --no-install-recommends python3-venv
RUN python3 -m venv /opt/ryushift
# Ryu's build calls a function that later versions of setuptools lack.
RUN /opt/ryushift/bin/pip install setuptools==67.7.2 wheel pbr \
 && /opt/ryushift/bin/pip install --no-build-isolation ryu==4.34 \
 && /opt/ryushift/bin/pip install --upgrade setuptools
COPY LICENSE MANIFEST.in README.md pyproject.toml ryushift.pth setup.cfg setup.py /source/
COPY ryu_apps /source/ryu_apps
RUN /opt/ryushift/bin/pip install '/source[ryu,kubernetes]'

FROM $BASE
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      conntrack iproute2 nftables openvswitch-switch python3 \
 && rm -rf /var/lib/apt/lists/* /var/lib/openvswitch/* /etc/openvswitch/system-id.conf
COPY --from=build /opt/ryushift /opt/ryushift
ENV PATH=/opt/ryushift/bin:/usr/sbin:/usr/bin
CMD ["ryushift", "--help"]
