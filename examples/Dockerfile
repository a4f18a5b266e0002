# From the root of a checkout:
#
#   docker build -f examples/Dockerfile -t caddy-combo .
#   docker run -p 8080:8080 --stop-timeout 70 -v combo-data:/data -v /etc/caddy-combo/keys:/run/secrets:ro caddy-combo
#
# The key files that production.Caddyfile names must be readable by user 65532.
FROM golang:1.26.8 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go tool xcaddy build v2.11.9 --with github.com/caddycombo/caddy-combo@v0.0.0=. --output /caddy \
	&& mkdir /data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /caddy /usr/bin/caddy
COPY --from=build --chown=65532:65532 /data /data
COPY examples/production.Caddyfile /etc/caddy/Caddyfile
ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/data/config
VOLUME /data
EXPOSE 8080 9180
ENTRYPOINT ["/usr/bin/caddy"]
CMD ["run", "--config", "/etc/caddy/Caddyfile"]
