// A JAX-WS service with default annotations, on loopback. It prints its port.
package people;

import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import javax.jws.WebParam;
import javax.jws.WebService;
import javax.jws.soap.SOAPBinding;
import javax.xml.ws.Endpoint;

public class JaxWsServer {
    public static class Person {
        public String name;
        public List<String> tags;
    }

    public static class NoSuchPerson extends Exception {
        NoSuchPerson(String message) {
            super(message);
        }
    }

    @WebService(targetNamespace = "urn:people")
    public static class People {
        public String describe(@WebParam(name = "person") Person person, int arg1,
                @WebParam(name = "key", header = true) String key) {
            return person.name + " " + person.tags + " " + arg1 + " " + key;
        }

        public void remove(@WebParam(name = "id") int id) throws NoSuchPerson {
            throw new NoSuchPerson("no person has the id " + id);
        }
    }

    @WebService(targetNamespace = "urn:people")
    @SOAPBinding(style = SOAPBinding.Style.RPC)
    public static class RpcPeople {
        public String greet(@WebParam(name = "name") String name) {
            return "Hello, " + name;
        }
    }

    public static void main(String[] arguments) throws Exception {
        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        var server = HttpServer.create(address, 0);
        Endpoint.create(new People()).publish(server.createContext("/11"));
        Endpoint.create(javax.xml.ws.soap.SOAPBinding.SOAP12HTTP_BINDING, new People())
            .publish(server.createContext("/12"));
        Endpoint.create(new RpcPeople()).publish(server.createContext("/rpc"));
        server.start();
        System.out.println(server.getAddress().getPort());
    }
}
