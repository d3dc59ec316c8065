# The image that `ryushift kubernetes manifests --image NAME` runs: controller, agent and switch.
#   docker build -f Containerfile -t NAME .
ARG BASE=debian:13-slim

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
