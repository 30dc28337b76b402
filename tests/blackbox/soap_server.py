"""An independent SOAP service that validates requests against its schema. It prints its port."""
import socket
from wsgiref.simple_server import make_server

from spyne import (Application, Array, Boolean, ComplexModel, Decimal, Fault, Integer, Service,
                   Unicode, rpc)
from spyne.protocol.soap import Soap11, Soap12
from spyne.server.wsgi import WsgiApplication


class Person(ComplexModel):
    __namespace__ = "urn:people:data"
    _type_info = [("Name", Unicode), ("Pay", Decimal), ("Active", Boolean),
                  ("Boss", Unicode(min_occurs=1)), ("Tags", Array(Unicode))]


class Caller(ComplexModel):
    __namespace__ = "urn:people"
    Key = Unicode


def create_application(protocol):
    class People(Service):
        __in_header__ = Caller

        @rpc(Person, _returns=Person)
        def Echo(context, person):
            return person

        @rpc(_returns=Unicode)
        def Key(context):
            return context.in_header.Key

        @rpc(Integer)
        def Remove(context, id):
            raise Fault("Client.Missing", f"Nobody is <{id}>.", detail={"Id": str(id)})

    return WsgiApplication(Application([People], "urn:people", name=protocol.__name__,
                                       in_protocol=protocol(validator="lxml"),
                                       out_protocol=protocol()))


if __name__ == "__main__":
    socket.getfqdn = str  # avoids a reverse DNS lookup
    versions = {"/11": create_application(Soap11), "/12": create_application(Soap12)}
    server = make_server("127.0.0.1", 0, lambda env, start: versions[env["PATH_INFO"]](env, start))
    print(server.server_port, flush=True)
    server.serve_forever()
