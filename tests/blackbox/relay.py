"""A TCP relay on loopback, as a load balancer or a floating address in front of a server."""
import contextlib
import socket
import threading


class Relay:
    """New connections go to `target_port`; open ones stay where they are."""

    def __init__(self, target_port):
        self.target_port = target_port
        self.request_count = 0  # reads from clients, and so their round trips
        self._drops_response = False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def drop_next_response(self):
        """Closes the client's connection instead of forwarding the server's next bytes."""
        self._drops_response = True

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._connect, args=[client], daemon=True).start()

    def _connect(self, client):
        with client, socket.create_connection(("127.0.0.1", self.target_port)) as server:
            responses = threading.Thread(target=self._copy, args=[server, client, True])
            responses.start()
            self._copy(client, server, False)
            responses.join()

    def _copy(self, source, destination, is_response):
        with contextlib.suppress(OSError):
            destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if is_response and self._drops_response:
                    self._drops_response = False
                    break
                self.request_count += not is_response
                destination.sendall(data)
        with contextlib.suppress(OSError):
            destination.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
